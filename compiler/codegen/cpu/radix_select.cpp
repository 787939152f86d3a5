#include "compiler/codegen/cpu/radix_select.h"

#include "compiler/codegen/common/bits.h"
#include "compiler/codegen/common/pointwise.h"

using namespace mlir;

namespace tb::cpu::radix {
namespace {

Type wordType(CodeBuilder& code) { return code.builder().getI32Type(); }

Value word(CodeBuilder& code, int64_t value) {
  return code.resize(code.index(value), wordType(code));
}

Value entry(CodeBuilder& code, Value array, Value place) {
  return code.advance(array, wordType(code), place);
}

Value read(CodeBuilder& code, Value address) { return code.loadScalar(address, wordType(code)); }

/// `visit` is given the place of a vector of keys, the vector, and the lanes that are in the list.
void forEachVector(CodeBuilder& code, const List& list,
                   function_ref<void(Value first, Value keys, Value mask)> visit) {
  code.loop(code.index(0), code.resize(list.count, code.indexType()), code.lanes(), [&](Value at) {
    Value first = code.resize(at, wordType(code));
    visit(first, code.loadVector(entry(code, list.keys, at), wordType(code)),
          code.below(code.ramp(1), code.sub(list.count, first)));
  });
}

/// Visits the keys that pass a test, which is made a vector at a time.
void forEachKey(CodeBuilder& code, const List& list, function_ref<Value(Value keys)> passes,
                function_ref<void(Value place, Value key)> visit) {
  forEachVector(code, list, [&](Value first, Value keys, Value mask) {
    forEachBit(code, bitsOf(code, code.both(mask, passes(keys))), [&](Value lane) {
      Value place = code.add(first, lane);
      visit(place, read(code, entry(code, list.keys, place)));
    });
  });
}

} // namespace

Value bitsOf(CodeBuilder& code, Value mask) {
  Value bits = code.reinterpret(code.spread(mask), code.builder().getIntegerType(code.lanes()));
  return code.rem(code.resize(bits, wordType(code)), int64_t{1} << code.lanes());
}

void forEachBit(CodeBuilder& code, Value bits, function_ref<void(Value)> visit) {
  Value pending = code.local(bits);
  code.when(code.below(word(code, 0), bits), [&] {
    code.repeat([&] {
      Value left = read(code, pending);
      visit(lowestBit(code, left));
      left = code.both(left, code.add(left, -1));
      code.store(pending, left);
      return code.below(word(code, 0), left);
    });
  });
}

Value increase(CodeBuilder& code, Value address, Value amount) {
  Value old = read(code, address);
  code.store(address, code.add(old, amount));
  return old;
}

void countDigits(KernelBuilder& kernel, const List& list, const Search& search, int64_t shift,
                 Value histogram) {
  CodeBuilder& code = kernel.code();
  auto define = [&](ArrayRef<Value> given) {
    Value prefix = given[2];
    Value counts = given[4];
    code.loop(code.index(0), code.index(kDigits), code.lanes(), [&](Value digit) {
      code.store(entry(code, counts, digit), code.spread(word(code, 0)));
    });
    // With another prefix, this is too large for a digit.
    auto digitOf = [&](Value key) { return shiftRight(code, code.sub(key, prefix), given[3]); };
    forEachKey(
        code, {given[0], given[1]}, [&](Value keys) { return code.below(digitOf(keys), kDigits); },
        [&](Value, Value key) {
          increase(code, entry(code, counts, digitOf(key)), word(code, 1));
        });
  };
  kernel.callHelper(
      "radix_count_digits",
      {list.keys, list.count, read(code, search.prefix), word(code, shift), histogram}, define);
}

void chooseDigit(KernelBuilder& kernel, Value histograms, int64_t lists, const Search& search,
                 int64_t shift) {
  CodeBuilder& code = kernel.code();
  auto define = [&](ArrayRef<Value> given) {
    const Search state{given[2], given[3]};
    Value next = code.local(word(code, kDigits - 1));
    code.repeat([&] {
      Value digit = read(code, next);
      Value total = code.local(word(code, 0));
      code.loop(given[1], [&](Value list) {
        Value histogram = entry(code, given[0], code.mul(list, kDigits));
        increase(code, total, read(code, entry(code, histogram, digit)));
      });
      Value count = read(code, total);
      Value rank = read(code, state.rank);
      Value isLower = code.both(code.below(count, rank), code.below(word(code, 0), digit));
      code.store(state.rank, code.select(isLower, code.sub(rank, count), rank));
      code.store(next, code.select(isLower, code.add(digit, -1), digit));
      return isLower;
    });
    increase(code, state.prefix, shiftLeft(code, read(code, next), given[4]));
  };
  kernel.callHelper("radix_choose_digit",
                    {histograms, code.index(lists), search.prefix, search.rank, word(code, shift)},
                    define);
}

void tally(KernelBuilder& kernel, const List& list, Value bound, Value above, Value ties) {
  CodeBuilder& code = kernel.code();
  kernel.callHelper(
      "radix_tally", {list.keys, list.count, bound, above, ties}, [&](ArrayRef<Value> given) {
        Value higher = code.local(word(code, 0));
        Value equal = code.local(word(code, 0));
        forEachVector(code, {given[0], given[1]}, [&](Value, Value keys, Value mask) {
          auto add = [&](Value total, Value lanes) {
            increase(code, total, countBits(code, bitsOf(code, code.both(mask, lanes))));
          };
          add(higher, code.below(given[2], keys));
          add(equal, emitCompare(code, Predicate::Eq, given[2], keys));
        });
        code.store(given[3], read(code, higher));
        code.store(given[4], read(code, equal));
      });
}

void copyChosen(KernelBuilder& kernel, const List& list, Value indices, Value bound, Value ties,
                Value chosen) {
  CodeBuilder& code = kernel.code();
  auto define = [&](ArrayRef<Value> given) {
    Value copied = code.local(word(code, 0));
    Value tiesSeen = code.local(word(code, 0));
    Value least = given[3];
    Value no = code.constant(code.builder().getBoolAttr(false));
    Value yes = code.constant(code.builder().getBoolAttr(true));
    forEachKey(
        code, {given[0], given[1]},
        [&](Value keys) { return code.select(code.below(keys, least), no, yes); },
        [&](Value place, Value key) {
          Value isTie = emitCompare(code, Predicate::Eq, key, least);
          Value earlier = increase(code, tiesSeen, emitCast(code, isTie, wordType(code)));
          code.when(code.select(isTie, code.below(earlier, given[4]), yes), [&] {
            code.store(entry(code, given[5], increase(code, copied, word(code, 1))),
                       read(code, entry(code, given[2], place)));
          });
        });
  };
  kernel.callHelper("radix_copy_chosen", {list.keys, list.count, indices, bound, ties, chosen},
                    define);
}

} // namespace tb::cpu::radix
