#pragma once

#include "test/cuda/launch/kernel_library.h"
#include "test/cuda/launch/shadow.h"

namespace tb::stand_in {

/// Judges the loads and stores of one launch, whose blocks run one at a time.
class AccessChecker {
public:
  AccessChecker(const abi::Kernel& kernel, std::span<const abi::Variable> variables,
                DeviceMemory& memory);

  void beginBlock() { blockEpoch_ = ++epoch_; }
  void passBarrier() { ++epoch_; }

  /// Checks an access through a tagged pointer, and returns where the host keeps the bytes.
  void* access(uint32_t thread, uint64_t pointer, uint64_t bytes, uint64_t alignment, bool isWrite);

  void collect(Effects& effects) const;

private:
  void* accessGlobal(uint32_t thread, uint16_t tag, Range range, bool isWrite);
  void* accessVariable(uint32_t thread, uint16_t tag, Range range, bool isWrite);
  void visit(Cell& cell, uint32_t thread, uint16_t tag, bool isWrite) const;
  void checkOrder(Visit earlier, uint32_t thread, uint16_t tag, const char* does,
                  const char* did) const;
  void checkAliasing(Cell& cell, uint16_t tag) const;
  std::string describe(uint16_t tag) const;

  std::string_view parameters_;
  std::span<const abi::Variable> variables_;
  DeviceMemory& memory_;
  /// By variable, allocated on first use.
  std::vector<std::vector<std::byte>> sharedArrays_;
  Shadow globalShadow_;
  Shadow sharedShadow_;
  uint32_t epoch_ = 0;
  uint32_t blockEpoch_ = 0;
  uint64_t issuedBytes_ = 0;
};

} // namespace tb::stand_in
