// How the programs of test/unit/programs travel to a machine that has a GPU and no compiler.
//
// export-programs writes two files for each, and run-programs reads them: the artifact NAME.bin,
// with one entry point, and its values in NAME.safetensors.

#pragma once

namespace tb::test::exported {

inline constexpr const char* kArtifactExtension = ".bin";
inline constexpr const char* kValuesExtension = ".safetensors";

/// A tensor is named after its variable: what that holds before the entry point, and what the
/// interpreter leaves in it. An input that is not among the expected has to stay as it is.
inline constexpr const char* kInputPrefix = "input.";
inline constexpr const char* kExpectedPrefix = "expected.";

/// The metadata: the entry point's name, and the members of `Tolerance` as numbers.
inline constexpr const char* kEntryKey = "entry";
inline constexpr const char* kRelativeKey = "relative";
inline constexpr const char* kFloorKey = "floor";
inline constexpr const char* kPerTensorKey = "per_tensor";

} // namespace tb::test::exported
