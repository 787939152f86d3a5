#pragma once

#include "runtime/train/session.h"

#include <functional>

namespace tb::runtime {

/// Writes this rank's parameters and model state as safetensors.
void saveWeights(const Session& session, const std::filesystem::path& path);

/// The same with their moving averages in their place.
void saveAverages(const Session& session, const std::filesystem::path& path);

/// Writes all of this rank's variables as safetensors.
void saveAllVariables(const Session& session, const std::filesystem::path& path);

/// Names the first trained parameter whose `bytesOf` hold an infinity or a NaN.
std::optional<std::string>
findNonFiniteParameter(const Artifact& artifact,
                       const std::function<std::span<const std::byte>(const Variable&)>& bytesOf);

/// The same for those on this rank's device.
std::optional<std::string> findNonFiniteParameter(const Session& session);

/// Throws if there is one. Finite gradients can still give that, and after the last update no step
/// would notice.
void checkWeightsAreFinite(const Session& session);

/// Throws, naming the weight and the rank, unless all ranks hold the same bits.
void checkReplicas(const Session& session, int64_t step);

} // namespace tb::runtime
