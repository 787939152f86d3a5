#include "runtime/checkpoint/checkpoint_file.h"

#include "runtime/support/digest.h"
#include "runtime/support/system_error.h"

namespace tb::runtime {
namespace {

constexpr const char* kVersion = "1";

constexpr const char* kVersionKey = "tb.checkpoint";
constexpr const char* kRecordKey = "tb.record";
constexpr const char* kChecksumKey = "tb.checksum";

/// No version may change this, or a reader could not tell a newer file from a damaged one.
std::string checksumOf(const Metadata& metadata, const NamedTensors& tensors) {
  Digest digest;
  for (const auto& [key, value] : metadata)
    if (key != kChecksumKey)
      digest.add(key).add(value);
  for (const auto& [name, tensor] : tensors)
    digest.add(name).add(elementName(tensor.type)).add(tensor.shape).add(tensor.bytes);
  return fmt::format("{:016x}", digest.value());
}

} // namespace

void writeCheckpoint(const std::filesystem::path& path, const NamedTensors& tensors,
                     const CheckpointRecord& record) {
  Metadata metadata = {
      {"format", "pt"}, {kVersionKey, kVersion}, {kRecordKey, formatRecord(record)}};
  metadata.emplace(kChecksumKey, checksumOf(metadata, tensors));
  writeSafetensors(path, tensors, metadata);
}

bool isCheckpoint(const SafetensorsFile& file) {
  return file.metadata().contains(kVersionKey) || file.metadata().contains(kChecksumKey);
}

CheckpointRecord verifyCheckpoint(const SafetensorsFile& file) {
  const std::string path = file.path().string();
  if (!isCheckpoint(file))
    throw Error("{} is not a checkpoint", path);
  const auto valueOf = [&](const char* key) {
    const auto entry = file.metadata().find(key);
    return entry == file.metadata().end() ? std::string_view() : entry->second;
  };
  if (valueOf(kChecksumKey) != checksumOf(file.metadata(), file.tensors()))
    throw Error("{} is damaged: it does not match its checksum", path);
  if (valueOf(kVersionKey) != kVersion)
    throw UnknownCheckpointVersion(
        "{} is a checkpoint of version {}, and this tbrun reads version {}; use a newer tbrun",
        path, valueOf(kVersionKey), kVersion);
  try {
    return parseRecord(valueOf(kRecordKey));
  } catch (const Error& error) {
    throw Error("{} has a record that is not valid: {}", path, error.what());
  }
}

bool isDamagedCheckpoint(const std::filesystem::path& path) {
  try {
    verifyCheckpoint(SafetensorsFile(path));
    return false;
  } catch (const UnknownCheckpointVersion&) {
    return false;
  } catch (const SystemError&) {
    throw;
  } catch (const Error&) {
    return true;
  }
}

} // namespace tb::runtime
