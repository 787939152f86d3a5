#pragma once

#include "runtime/storage/hasher.h"
#include "runtime/storage/http.h"
#include "runtime/storage/retry.h"

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

namespace tb::runtime::storage {

struct Checksum {
  Hash hash;
  std::string hex;
};

/// A file on a server.
struct Source {
  /// As the user knows it.
  std::string name;
  uint64_t size = 0;
  /// Completes a GET request and sends it. Throws unless the answer is a success.
  std::function<Response(Request)> get;
  /// What the whole file must sum to, given the headers of an answer.
  std::function<std::optional<Checksum>(const Response&)> checksum;
};

/// Is told of bytes as they arrive, and of a negative count if they are thrown away.
using ByteCounter = std::function<void(int64_t)>;

/// Copies `source` to `path`, where it appears only when it is whole and verified. After a broken
/// connection the copy goes on from where it was.
void download(const Source& source, const std::filesystem::path& path, const Patience& patience,
              const ByteCounter& count);

} // namespace tb::runtime::storage
