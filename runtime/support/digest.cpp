#include "runtime/support/digest.h"

#include <xxhash.h>

#include <array>

namespace tb::runtime {
namespace {

constexpr size_t kExcerpts = 256;
constexpr size_t kExcerptBytes = size_t{64} << 10;

} // namespace

Digest& Digest::addExcerpts(std::span<const std::byte> bytes) {
  if (bytes.size() <= kExcerpts * kExcerptBytes)
    return addBytes(bytes);
  add(std::array{bytes.size()});
  for (size_t i = 0; i < kExcerpts; ++i)
    addBytes(bytes.subspan((bytes.size() - kExcerptBytes) * i / (kExcerpts - 1), kExcerptBytes));
  return *this;
}

Digest& Digest::addBytes(std::span<const std::byte> bytes) {
  value_ = XXH3_64bits_withSeed(bytes.data(), bytes.size(), value_);
  return *this;
}

} // namespace tb::runtime
