#include "runtime/storage/open_file.h"

#include "runtime/storage/hasher.h"
#include "runtime/support/error.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

namespace tb::runtime::storage {
namespace {

[[noreturn]] void fail(const std::filesystem::path& path) {
  const std::string cause = std::generic_category().message(errno);
  throw Error("cannot read {}: {}", path.string(), cause);
}

} // namespace

std::optional<OpenFile> OpenFile::open(const std::filesystem::path& path) {
  std::FILE* file = std::fopen(path.c_str(), "rbe");
  if (file != nullptr)
    return OpenFile(path, file);
  if (errno != ENOENT)
    fail(path);
  return std::nullopt;
}

OpenFile::OpenFile(std::filesystem::path path, std::FILE* file)
    : path_(std::move(path)), file_(file, std::fclose) {
  struct stat status{};
  if (fstat(fileno(file), &status) != 0)
    fail(path_);
  version_ = {static_cast<uint64_t>(status.st_size), status.st_ino, status.st_mtim.tv_sec,
              status.st_mtim.tv_nsec};
}

std::string OpenFile::read(uint64_t offset, uint64_t count) const {
  std::string bytes(std::min(count, size() - offset), '\0');
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t got = pread(fileno(file_.get()), &bytes[done], bytes.size() - done,
                              static_cast<off_t>(offset + done));
    if (got > 0)
      done += got;
    else if (got == 0)
      throw Error("cannot read {}: it has been cut short", path_.string());
    else if (errno != EINTR)
      fail(path_);
  }
  return bytes;
}

std::string OpenFile::sha256() const {
  constexpr uint64_t kPieceBytes = 1 << 20;
  Hasher digest(Hash::Sha256);
  for (uint64_t offset = 0; offset < size(); offset += kPieceBytes)
    digest.add(read(offset, kPieceBytes));
  return digest.hex();
}

} // namespace tb::runtime::storage
