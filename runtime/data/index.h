// The bytes of an index pass only between ranks of one program, so they have no version and are
// read back in the order in which they were written.

#pragma once

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace tb::runtime {

class IndexWriter {
public:
  /// Appends a string, or a vector of numbers.
  template <typename Sequence>
  void write(const Sequence& values) {
    const size_t size = values.size();
    append(std::as_bytes(std::span(&size, 1)));
    append(std::as_bytes(std::span(values)));
  }

  std::vector<std::byte> take() { return std::move(bytes_); }

private:
  void append(std::span<const std::byte> bytes) {
    bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
  }

  std::vector<std::byte> bytes_;
};

class IndexReader {
public:
  explicit IndexReader(std::span<const std::byte> bytes) : bytes_(bytes) {}

  template <typename Sequence = std::string>
  Sequence read() {
    size_t size = 0;
    consume(std::as_writable_bytes(std::span(&size, 1)));
    Sequence values(size, {});
    consume(std::as_writable_bytes(std::span(values)));
    return values;
  }

private:
  void consume(std::span<std::byte> destination) {
    assert(destination.size() <= bytes_.size());
    std::copy_n(bytes_.begin(), destination.size(), destination.begin());
    bytes_ = bytes_.subspan(destination.size());
  }

  std::span<const std::byte> bytes_;
};

} // namespace tb::runtime
