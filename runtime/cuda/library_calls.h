#pragma once

#include "runtime/cuda/cuda_device.h"
#include "runtime/cuda/matmul.h"
#include "runtime/cuda/plan_file.h"
#include "runtime/cuda/waiter.h"

#include <map>
#include <optional>

struct cudnnContext;

namespace tb::runtime::cuda {

/// A plan for each of a target's convolutions and matrix products. It loads only the libraries that
/// the target needs.
class LibraryCalls {
public:
  /// All ranks construct it together. Rank 0 takes each plan from the file or times the candidates,
  /// and the others follow its choices. Every plan has run once by the end, so that its library has
  /// nothing left to load or allocate, and has left garbage in the arena.
  LibraryCalls(const schema::Target& target, CUdeviceptr arena, CUstream stream,
               const Waiter& waiter, const CudaJob& job);

  /// The launch must be of a library call.
  std::function<void()> resolve(const schema::Launch& launch) const;

  /// The version of each library that was loaded.
  std::vector<std::pair<std::string, std::string>> versions() const;

private:
  void loadLibraries();
  Choices choosePlans(const CudaJob& job, Choices& known);
  Problem problemOf(const schema::Kernel& kernel) const;
  Operands operandsOf(const schema::Launch& launch) const;
  double measure(const Plan& plan, const Operands& operands, std::string_view what) const;

  const schema::Target& target_;
  CUdeviceptr arena_;
  CallSite site_;
  const Waiter& waiter_;
  std::optional<Owned<cudnnContext*>> cudnn_;
  std::optional<Owned<cublasLtContext*>> cublas_;
  /// By kernel.
  std::map<uint32_t, Plan> plans_;
};

} // namespace tb::runtime::cuda
