#pragma once

#include "runtime/device/collectives.h"
#include "runtime/device/device.h"
#include "runtime/device/entries.h"

#include <memory>

namespace tb::runtime {

/// Loads a CPU target of a verified artifact, which must outlive the device, and reserves all its
/// memory. Without `collectives` the program is the only rank.
std::unique_ptr<Device> createCpuDevice(const schema::Target& target, int threads,
                                        Collectives* collectives = nullptr,
                                        Batches batches = Batches::One);

} // namespace tb::runtime
