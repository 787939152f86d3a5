#pragma once

#include <openssl/types.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace tb::runtime::storage {

enum class Hash : uint8_t { Md5, Sha256 };

/// The hash of bytes that come in pieces.
class Hasher {
public:
  explicit Hasher(Hash hash);

  Hasher& add(std::string_view bytes);

  /// Of all the bytes so far.
  std::string hex() const;
  std::string base64() const;

private:
  std::string raw() const;

  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context_;
};

/// Whether `text` has the form of what `Hasher::hex` gives.
bool isDigest(std::string_view text, Hash hash);

/// A name for `text` that is short, and safe in a path.
std::string shortName(std::string_view text);

} // namespace tb::runtime::storage
