// A small valid program that tests alter and serialize, with no compiler involved.

#pragma once

#include "runtime/artifact/artifact.h"
#include "runtime/support/error.h"

#include <gmock/gmock.h>

#include <string>
#include <vector>

namespace tb::runtime {

/// The input `x`, the parameter `w` and the output `y` are f32[4]. Its entry point `gradient`
/// computes reverse(x * w) into a temporary, sums that over the ranks, and copies it to `y`.
schema::ProgramT sampleProgram();

void addVariable(schema::ProgramT& program, std::string name, schema::Role role,
                 schema::DType dtype, std::vector<int64_t> shape);
void addSetting(schema::ProgramT& program, const std::string& name, schema::DType dtype,
                std::vector<int64_t> shape, std::vector<double> defaults);

/// Puts a header in front of a serialized program.
std::string withHeader(std::string_view program);

/// The bytes of an artifact file.
std::string serialize(const schema::ProgramT& program);

inline Artifact toArtifact(const schema::ProgramT& program) {
  return Artifact::fromBytes(serialize(program), "sample.bin");
}

/// The message of the `Error` that `action` throws.
template <typename Action>
std::string errorOf(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "(no error)";
}

} // namespace tb::runtime
