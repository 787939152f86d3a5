// A checkpoint is a safetensors file whose metadata holds a version, a record and a checksum.

#pragma once

#include "runtime/checkpoint/record.h"
#include "runtime/support/error.h"
#include "runtime/support/safetensors.h"

namespace tb::runtime {

/// A checkpoint that is whole, but in a version of the format that this release does not know.
class UnknownCheckpointVersion : public Error {
public:
  using Error::Error;
};

/// Writes the file atomically.
void writeCheckpoint(const std::filesystem::path& path, const NamedTensors& tensors,
                     const CheckpointRecord& record);

/// Whether the file claims to be a checkpoint, and not just weights.
bool isCheckpoint(const SafetensorsFile& file);

/// Checks every byte of the file against its checksum, and throws unless it is a whole checkpoint.
CheckpointRecord verifyCheckpoint(const SafetensorsFile& file);

/// Whether the file fails that check through a fault of its own. Throws if it cannot be read.
bool isDamagedCheckpoint(const std::filesystem::path& path);

} // namespace tb::runtime
