#include "test/unit/programs/dice.h"

#include <cmath>

using namespace mlir;

namespace tb::test {

using reference::Scalar;
using reference::Tensor;

int64_t Dice::size(int64_t limit) {
  return static_cast<int64_t>(std::pow(std::max<int64_t>(limit, 1) + 1, random_.uniform()));
}

Dims Dice::axes(int64_t rank) {
  Dims chosen = allAxes(rank);
  llvm::erase_if(chosen, [&](int64_t) { return chance(0.5); });
  return chosen;
}

Dims Dice::permutation(int64_t rank) {
  Dims order = allAxes(rank);
  for (int64_t last = rank - 1; last > 0; --last)
    std::swap(order[last], order[between(0, last)]);
  return order;
}

int64_t Dice::divisor(int64_t number) {
  return among(llvm::filter_to_vector(llvm::seq_inclusive<int64_t>(1, number),
                                      [&](int64_t each) { return number % each == 0; }));
}

Dims Dice::shape(int64_t rank, int64_t elements) {
  // Each axis takes a share of the logarithm. The last, which is vectorised, tends to take more.
  SmallVector<double> shares;
  for (int64_t axis = 0; axis < rank; ++axis)
    shares.push_back(chance(0.1) ? 1e-9 : random_.uniform(0.1, axis == rank - 1 ? 2 : 1));
  const double total = llvm::sum_of(shares);
  return llvm::map_to_vector<6>(shares, [&](double share) -> int64_t {
    const int64_t length = std::llround(std::pow(elements, share / total));
    return length > 8 && chance(0.3) ? llvm::alignTo(length, 16) : length;
  });
}

Tensor Dice::tensor(Type type) {
  Tensor tensor(type);
  const unsigned bits = tensor.type().getElementTypeBitWidth();
  const bool isFullWidth = chance(0.2);
  for (Scalar& element : tensor) {
    if (tensor.isFloat())
      element.real = isFullWidth ? static_cast<float>(random_.uniform(-2, 2))
                                 : static_cast<double>(between(-16, 16)) / 8;
    else if (bits == 1)
      element.integer = between(0, 1);
    else
      element.integer = isFullWidth ? llvm::SignExtend64(random_.next(), bits) : between(-9, 9);
  }
  return tensor;
}

Tensor Dice::indices(Type type, int64_t rows) {
  Tensor tensor(type);
  const unsigned bits = tensor.type().getElementTypeBitWidth();
  // The last two are in range if cut down to 32 bits.
  const Dims outside = {-1, rows, llvm::maxIntN(bits), llvm::minIntN(bits), 1LL << (bits - 2)};
  for (Scalar& element : tensor)
    element.integer = chance(0.1) ? among(outside) : between(0, rows - 1);
  return tensor;
}

} // namespace tb::test
