#pragma once

#include "test/cuda/device/product.h"

namespace tb::stand_in {

enum class Direction { Forward, BackwardData, BackwardFilter };

struct Tensor {
  /// Its axes are N,C,H,W, or K,C/groups,R,S for a filter.
  View view;
  int64_t uid;
  int64_t alignment;
};

/// A 2-D cross-correlation of `x` with `w` giving `y`, or one of its gradients.
struct Convolution {
  using Pair = std::array<int64_t, 2>;

  Direction direction;
  Tensor x, w, y;
  Format compute;
  Pair stride, dilation, before, after;
  double alpha, beta;

  int64_t groups() const { return x.view.extents[1] / w.view.extents[1]; }

  /// It is a breach unless the tensors fit together.
  void check() const;

  /// The arithmetic on the tensors' addresses, with nothing yet of an engine.
  Product toProduct() const;
};

} // namespace tb::stand_in
