#pragma once

#include <cstdint>
#include <filesystem>

namespace tb::runtime {

/// What the libraries may trade for speed.
struct Numerics {
  /// Rounds the operands of f32 products to 10 bits.
  bool tf32 = false;
  /// Adds in an order that varies from run to run.
  bool nondeterministic = false;
};

/// What sums gradients over the ranks.
enum class Transport : uint8_t { Auto, Nccl, Mpi };

/// What a user may choose of a run on a GPU.
struct CudaOptions {
  Numerics numerics;
  /// The file that keeps the libraries' plans. Without one they are timed in every run.
  std::filesystem::path plans;
  Transport transport = Transport::Auto;
};

} // namespace tb::runtime
