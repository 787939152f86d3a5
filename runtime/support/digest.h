#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace tb::runtime {

/// A hash of several parts in order. It is the same on every machine and in every release.
class Digest {
public:
  /// Adds a string, or a sequence of numbers.
  template <typename Sequence>
  Digest& add(const Sequence& values) {
    return addBytes(std::as_bytes(std::span(values)));
  }

  /// Adds all of `bytes` if they are few, and otherwise pieces from all over them, so that a file
  /// of any size is hashed in a moment.
  Digest& addExcerpts(std::span<const std::byte> bytes);

  uint64_t value() const { return value_; }

private:
  Digest& addBytes(std::span<const std::byte> bytes);

  uint64_t value_ = 0;
};

} // namespace tb::runtime
