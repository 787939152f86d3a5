// The steps of `largest` that work on lists of keys. They do not depend on the kernel, so each is
// a helper that is compiled once.

#pragma once

#include "compiler/codegen/cpu/kernel_builder.h"

namespace tb::cpu::radix {

inline constexpr int64_t kDigitBits = 8;
inline constexpr int64_t kDigits = 1 << kDigitBits;

// All arguments are uniform: i32s, or the addresses of arrays of them.

/// Whole vectors of `keys` can be read.
struct List {
  mlir::Value keys;
  mlir::Value count;
};

/// A search for the key of some rank, from the highest digit to the lowest. Both are addresses.
struct Search {
  /// The digits that are known, followed by zeros.
  mlir::Value prefix;
  /// The key's rank, from 1 for the largest, among those that begin with those digits.
  mlir::Value rank;
};

/// Counts the digits at `shift` of the keys that begin with the prefix.
void countDigits(KernelBuilder& kernel, const List& list, const Search& search, int64_t shift,
                 mlir::Value histogram);

/// Adds the digit at `shift` to the search, given the histograms of all its lists. If they hold too
/// few keys, the digit is 0.
void chooseDigit(KernelBuilder& kernel, mlir::Value histograms, int64_t lists, const Search& search,
                 int64_t shift);

/// Stores how many keys lie above `bound`, and how many equal it.
void tally(KernelBuilder& kernel, const List& list, mlir::Value bound, mlir::Value above,
           mlir::Value ties);

/// Copies to `chosen` the `indices` of the keys above `bound`, and of the first `ties` that equal
/// it.
void copyChosen(KernelBuilder& kernel, const List& list, mlir::Value indices, mlir::Value bound,
                mlir::Value ties, mlir::Value chosen);

/// The i32 with a bit for each lane of `mask` that is on.
mlir::Value bitsOf(CodeBuilder& code, mlir::Value mask);

/// Visits the numbers of the bits that are set, from the lowest.
void forEachBit(CodeBuilder& code, mlir::Value bits, llvm::function_ref<void(mlir::Value)> visit);

/// Adds to the i32 at `address`, and returns what it was before.
mlir::Value increase(CodeBuilder& code, mlir::Value address, mlir::Value amount);

} // namespace tb::cpu::radix
