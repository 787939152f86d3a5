// The GPUs of a host. This and cuda_device.h are all that other libraries include, and neither
// needs NVIDIA's headers.

#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace tb::runtime {

struct Gpu {
  /// Its number among the GPUs that this process can see.
  int ordinal = 0;
  std::string name;
  /// The same in every process, whichever GPUs each can see.
  std::array<char, 16> uuid{};
  /// 90 for 9.0.
  int capability = 0;
};

struct HostGpus {
  std::vector<Gpu> gpus;
  /// Why there are none.
  std::string absence;
};

/// A host with no driver has no GPUs. Throws if there is a driver that cannot be used.
HostGpus findGpus();

/// Makes a GPU the calling thread's, for as long as it lives. All those of one GPU share its
/// primary context, which is the one that NVIDIA's libraries use.
class GpuContext {
public:
  explicit GpuContext(int ordinal);
  GpuContext(const GpuContext&) = delete;
  GpuContext& operator=(const GpuContext&) = delete;
  ~GpuContext();

  uint64_t freeBytes() const;

private:
  int device_ = 0;
};

} // namespace tb::runtime
