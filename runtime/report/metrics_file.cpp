#include "runtime/report/metrics_file.h"

#include "runtime/support/error.h"
#include "runtime/support/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <optional>
#include <system_error>

namespace tb::runtime {
namespace {

/// A disk that has refused this much is not going to recover.
constexpr size_t kMaxWaitingBytes = size_t{16} << 20;

std::optional<int64_t> stepOf(std::string_view line) {
  constexpr std::string_view kStart = R"({"step":)";
  int64_t step = 0;
  if (line.starts_with(kStart) &&
      std::from_chars(line.data() + kStart.size(), line.data() + line.size(), step).ec ==
          std::errc())
    return step;
  return std::nullopt;
}

} // namespace

MetricsFile::MetricsFile(std::filesystem::path path, int64_t step, Log& log)
    : path_(std::move(path)), log_(log),
      descriptor_(::open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0)
    fail();
  findEnd(step);
  cutToWritten();
}

MetricsFile::~MetricsFile() { ::close(descriptor_); }

/// Goes back from the end, past later steps and whatever a crash has left of a line.
void MetricsFile::findEnd(int64_t step) {
  const MappedFile file(path_);
  std::string_view text(reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size());
  text = text.substr(0, text.rfind('\n') + 1);
  while (!text.empty()) {
    const size_t start = text.substr(0, text.size() - 1).rfind('\n') + 1;
    if (const std::optional<int64_t> found = stepOf(text.substr(start)); found && *found <= step) {
      written_ = text.size();
      lastStep_ = *found;
      lastLineBytes_ = text.size() - start;
      return;
    }
    text = text.substr(0, start);
  }
}

void MetricsFile::append(int64_t step, std::string_view line) {
  const bool wasInTrouble = !waiting_.empty();
  if (step == lastStep_ && wasInTrouble) {
    waiting_.resize(waiting_.size() - lastLineBytes_);
  } else if (step == lastStep_) {
    written_ -= lastLineBytes_;
    cutToWritten();
  }
  waiting_.append(line).push_back('\n');
  lastStep_ = step;
  lastLineBytes_ = line.size() + 1;
  try {
    flush();
  } catch (const Error& error) {
    if (waiting_.size() > kMaxWaitingBytes)
      throw;
    if (!wasInTrouble)
      log_.warn("{}; its lines are kept in memory until it can be written", error.what());
  }
}

void MetricsFile::flush() {
  for (std::string_view rest = waiting_; !rest.empty();) {
    const ssize_t count = ::write(descriptor_, rest.data(), rest.size());
    if (count >= 0) {
      rest.remove_prefix(count);
    } else if (const int cause = errno; cause != EINTR) {
      // Readers must not find half a line.
      cutToWritten();
      errno = cause;
      fail();
    }
  }
  written_ += waiting_.size();
  waiting_.clear();
}

void MetricsFile::sync() const { ::fdatasync(descriptor_); }

void MetricsFile::cutToWritten() const {
  if (::ftruncate(descriptor_, static_cast<off_t>(written_)) != 0)
    fail();
}

void MetricsFile::fail() const {
  const std::string cause = std::generic_category().message(errno);
  throw Error("cannot write {}: {}", path_.string(), cause);
}

} // namespace tb::runtime
