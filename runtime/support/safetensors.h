#pragma once

#include "runtime/support/files.h"
#include "runtime/support/tensor.h"

#include <functional>
#include <map>
#include <string>

namespace tb::runtime {

using NamedTensors = std::map<std::string, TensorView, std::less<>>;
using Metadata = std::map<std::string, std::string>;

/// A safetensors file, mapped into memory. Opening it checks the whole header: every tensor has a
/// known type and as many bytes as its shape needs, and together they fill the file exactly.
class SafetensorsFile {
public:
  explicit SafetensorsFile(std::filesystem::path path);

  const std::filesystem::path& path() const { return path_; }
  const NamedTensors& tensors() const { return tensors_; }
  const Metadata& metadata() const { return metadata_; }

  /// Returns null if the file has no such tensor.
  const TensorView* find(std::string_view name) const;

  /// Converts the tensor `name` to `type`. Throws if it is missing, if `destination` has room for
  /// another number of elements, or if a value does not fit the type.
  void read(std::string_view name, ElementType type, std::span<std::byte> destination) const;

private:
  std::filesystem::path path_;
  MappedFile file_;
  NamedTensors tensors_;
  Metadata metadata_;
};

/// Writes the file atomically. The same tensors always give the same bytes.
void writeSafetensors(const std::filesystem::path& path, const NamedTensors& tensors,
                      const Metadata& metadata = {});

} // namespace tb::runtime
