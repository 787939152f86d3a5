#include "runtime/storage/hasher.h"

#include "runtime/support/error.h"

#include <openssl/evp.h>

namespace tb::runtime::storage {
namespace {

const EVP_MD* algorithm(Hash hash) { return hash == Hash::Md5 ? EVP_md5() : EVP_sha256(); }

unsigned char* bytesOf(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

void check(int status) {
  if (status != 1)
    throw Error("OpenSSL cannot compute the MD5 and SHA-256 sums that verify transfers");
}

} // namespace

Hasher::Hasher(Hash hash) : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  check(EVP_DigestInit_ex(context_.get(), algorithm(hash), nullptr));
}

Hasher& Hasher::add(std::string_view bytes) {
  check(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()));
  return *this;
}

std::string Hasher::raw() const {
  const decltype(context_) copy(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  check(EVP_MD_CTX_copy_ex(copy.get(), context_.get()));
  std::string sum(EVP_MD_CTX_get_size(context_.get()), '\0');
  check(EVP_DigestFinal_ex(copy.get(), bytesOf(sum), nullptr));
  return sum;
}

std::string Hasher::hex() const {
  std::string text;
  for (const unsigned char byte : raw())
    text += fmt::format("{:02x}", byte);
  return text;
}

std::string Hasher::base64() const {
  std::string sum = raw();
  std::string text(2 * sum.size(), '\0');
  text.resize(EVP_EncodeBlock(bytesOf(text), bytesOf(sum), static_cast<int>(sum.size())));
  return text;
}

bool isDigest(std::string_view text, Hash hash) {
  return text.size() == 2 * static_cast<size_t>(EVP_MD_get_size(algorithm(hash))) &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::string shortName(std::string_view text) {
  constexpr size_t kDigits = 16;
  return Hasher(Hash::Sha256).add(text).hex().substr(0, kDigits);
}

} // namespace tb::runtime::storage
