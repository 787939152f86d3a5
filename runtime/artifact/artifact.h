#pragma once

#include "runtime/artifact/schema_generated.h"
#include "runtime/artifact/variable.h"

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace tb::runtime {

/// A compiled program that has been verified in full, so its users need not check what they read.
class Artifact {
public:
  /// Throws an `Error` that says what is wrong with the file.
  static Artifact load(const std::filesystem::path& path);

  /// `bytes` are a whole file's. `name` stands for them in messages.
  static Artifact fromBytes(std::string_view bytes, std::string name = "the artifact");

  const schema::Program& program() const { return *schema::GetProgram(program_.data()); }

  /// The file's path, for messages.
  const std::string& name() const { return name_; }
  uint64_t checksum() const { return checksum_; }

  const std::vector<Variable>& variables() const { return variables_; }
  std::vector<Variable> variables(schema::Role role) const;

  /// Null if the program has no such variable.
  const Variable* findVariable(std::string_view name) const;

  /// Throws if the program has no such variable.
  const Variable& variable(std::string_view name) const;

  /// Every target has the same entry points.
  bool hasEntry(std::string_view name) const;

  /// With commas between, for messages.
  std::string targetNames() const;

private:
  Artifact(std::string name, const schema::Header& header, std::vector<uint8_t> program);

  std::string name_;
  uint64_t checksum_;
  std::vector<uint8_t> program_;
  std::vector<Variable> variables_;
};

/// Null if the target has no such entry point.
const schema::Entry* findEntry(const schema::Target& target, std::string_view name);

} // namespace tb::runtime
