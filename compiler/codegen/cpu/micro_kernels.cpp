#include "compiler/codegen/cpu/micro_kernels.h"

#include "compiler/codegen/common/pointwise.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tb::cpu {
namespace {

/// sum + a.low * b.low + a.high * b.high, for vectors of pairs.
Value dotPairs(KernelBuilder& kernel, Value a, Value b, Value sum) {
  CodeBuilder& code = kernel.code();
  if (kernel.level().name == kAvx512Bf16.name) {
    Type halves = VectorType::get(2 * code.lanes(), code.builder().getBF16Type());
    return code
        .create<LLVM::CallIntrinsicOp>(
            sum.getType(), code.builder().getStringAttr("llvm.x86.avx512bf16.dpbf16ps.512"),
            ValueRange{sum, code.reinterpret(a, halves), code.reinterpret(b, halves)})
        .getResult(0);
  }
  // The same in other instructions, so that any CPU can test the layout of pairs.
  constexpr int64_t kHalf = 1 << 16;
  auto low = [&](Value pairs) { return code.reinterpret(code.mul(pairs, kHalf), sum.getType()); };
  auto high = [&](Value pairs) { return low(code.div(pairs, kHalf)); };
  return code.multiplyAdd(low(a), low(b), code.multiplyAdd(high(a), high(b), sum));
}

/// Computes the tile of `c` that starts at `firstRow`. The sums start at zero and meet `c` only at
/// the end, which keeps a long sum's rounding error small.
void emitTile(KernelBuilder& kernel, const RegisterTile& tile, Type factor, const PanelProduct& p,
              Value firstRow) {
  CodeBuilder& code = kernel.code();
  bool arePairs = factor.isInteger();
  Type element = arePairs ? code.builder().getF32Type() : factor;
  auto multiplyAdd = [&](Value a, Value b, Value sum) {
    return arePairs ? dotPairs(kernel, a, b, sum) : code.multiplyAdd(a, b, sum);
  };
  auto vectorAt = [&](Value row, int64_t vector) {
    return code.advance(row, element, code.index(vector * tile.lanes));
  };

  SmallVector<Value> rows;
  SmallVector<SmallVector<Value>> sums(tile.rows);
  for (int64_t m = 0; m < tile.rows; ++m) {
    rows.push_back(code.advance(p.a, element, kernel.lookUp(p.rowOffsets, code.add(firstRow, m))));
    for (int64_t n = 0; n < tile.vectors; ++n)
      sums[m].push_back(code.local(code.spread(code.zero(element))));
  }

  // The tiles take turns to fetch a vector of each row, which spreads the traffic over them.
  Value next = p.nextB;
  if (next)
    next = code.advance(
        next, element, code.mul(code.rem(code.div(firstRow, tile.rows), tile.vectors), tile.lanes));

  code.loop(p.runs, [&](Value run) {
    Value aRun = kernel.lookUp(p.runOffsets, run);
    Value bRun = code.mul(run, p.bRunStride);
    code.loop(p.steps, [&](Value step) {
      Value aOffset = code.add(aRun, code.mul(step, p.aStepStride));
      Value bOffset = code.add(bRun, code.mul(step, tile.width()));
      Value bRow = code.advance(p.b, element, bOffset);
      if (next)
        code.prefetch(code.advance(next, element, bOffset));
      SmallVector<Value> b;
      for (int64_t n = 0; n < tile.vectors; ++n)
        b.push_back(code.loadVector(vectorAt(bRow, n), factor));
      for (int64_t m = 0; m < tile.rows; ++m) {
        Value a = code.spread(code.loadScalar(code.advance(rows[m], element, aOffset), factor));
        for (auto [sum, columns] : llvm::zip_equal(sums[m], b))
          code.store(sum, multiplyAdd(a, columns, code.loadVector(sum, element)));
      }
    });
  });

  auto writeBack = [&](bool accumulate) {
    for (int64_t m = 0; m < tile.rows; ++m) {
      Value row = code.advance(p.c, element, code.mul(code.add(firstRow, m), p.cRowStride));
      for (int64_t n = 0; n < tile.vectors; ++n) {
        Value sum = code.loadVector(sums[m][n], element);
        if (accumulate)
          sum = emitCombine(code, Combiner::Sum, code.loadVector(vectorAt(row, n), element), sum);
        code.store(vectorAt(row, n), sum);
      }
    }
  };
  code.when(p.accumulate, [&] { writeBack(true); }, [&] { writeBack(false); });
}

/// Transposes a square of vectors. Each round interleaves row i with row i + lanes / 2, which
/// rotates the bits of (row, lane) by one; log2(lanes) rounds swap the two.
SmallVector<Value> transposeVectors(CodeBuilder& code, SmallVector<Value> rows) {
  int64_t lanes = code.lanes();
  SmallVector<int64_t> picks;
  for (int64_t lane = 0; lane < lanes; ++lane)
    picks.append({lane, lanes + lane});
  for (int64_t round = 1; round < lanes; round *= 2) {
    SmallVector<Value> next;
    for (int64_t i = 0; i < lanes / 2; ++i) {
      next.push_back(code.shuffle(rows[i], rows[i + lanes / 2], ArrayRef(picks).take_front(lanes)));
      next.push_back(code.shuffle(rows[i], rows[i + lanes / 2], ArrayRef(picks).take_back(lanes)));
    }
    rows = next;
  }
  return rows;
}

void emitSquare(CodeBuilder& code, Type element, const MatrixTranspose& t, Value row,
                Value column) {
  auto address = [&](Value matrix, Value rowStride, Value i, Value j) {
    return code.advance(matrix, element, code.add(code.mul(i, rowStride), j));
  };
  SmallVector<Value> vectors;
  for (int64_t i = 0; i < code.lanes(); ++i)
    vectors.push_back(
        code.loadVector(address(t.from, t.fromRowStride, code.add(row, i), column), element));
  vectors = transposeVectors(code, vectors);

  auto storeAll = [&](Value mask) {
    for (int64_t i = 0; i < code.lanes(); ++i) {
      Value to = code.add(column, i);
      code.when(code.below(to, t.columns),
                [&] { code.store(address(t.to, t.toRowStride, to, row), vectors[i], mask); });
    }
  };
  Value left = code.sub(t.rows, row);
  code.when(
      code.below(left, code.lanes()),
      [&] { storeAll(code.below(code.ramp(1), code.resize(left, code.builder().getI32Type()))); },
      [&] { storeAll(nullptr); });
}

} // namespace

void emitPanelProduct(KernelBuilder& kernel, const RegisterTile& tile, Type factor,
                      const PanelProduct& product) {
  CodeBuilder& code = kernel.code();
  const PanelProduct& p = product;
  const std::string name = llvm::formatv("product_{0}x{1}x{2}{3}", tile.rows, tile.width(), factor,
                                         p.nextB ? "_fetching" : "");
  kernel.callHelper(name,
                    {p.a, p.rowOffsets, p.rows, p.runOffsets, p.runs, p.steps, p.aStepStride, p.b,
                     p.bRunStride, p.c, p.cRowStride, p.accumulate, p.nextB ? p.nextB : p.b},
                    [&](ArrayRef<Value> v) {
                      PanelProduct parameters{v[0], v[1], v[2], v[3], v[4],  v[5],
                                              v[6], v[7], v[8], v[9], v[10], v[11]};
                      parameters.nextB = p.nextB ? v[12] : Value();
                      code.loop(code.index(0), parameters.rows, tile.rows, [&](Value row) {
                        emitTile(kernel, tile, factor, parameters, row);
                      });
                    });
}

void emitMatrixTranspose(KernelBuilder& kernel, Type element, const MatrixTranspose& transpose) {
  CodeBuilder& code = kernel.code();
  const MatrixTranspose& t = transpose;
  kernel.callHelper(llvm::formatv("transpose_{0}x{1}", code.lanes(), element).str(),
                    {t.from, t.fromRowStride, t.rows, t.columns, t.to, t.toRowStride},
                    [&](ArrayRef<Value> v) {
                      MatrixTranspose parameters{v[0], v[1], v[2], v[3], v[4], v[5]};
                      code.loop(code.index(0), parameters.columns, code.lanes(), [&](Value column) {
                        code.loop(code.index(0), parameters.rows, code.lanes(), [&](Value row) {
                          emitSquare(code, element, parameters, row, column);
                        });
                      });
                    });
}

} // namespace tb::cpu
