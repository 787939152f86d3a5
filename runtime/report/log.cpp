#include "runtime/report/log.h"

#include "runtime/support/error.h"

#include <fmt/chrono.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <ctime>
#include <system_error>

namespace tb::runtime {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";

/// Lines wait until there is a log file that takes them. Beyond this size they are dropped.
constexpr size_t kMaxBacklogBytes = size_t{1} << 20;

bool parentWritesToTerminal() {
  std::error_code ignored;
  const std::string output =
      std::filesystem::read_symlink(fmt::format("/proc/{}/fd/1", getppid()), ignored).string();
  return output.starts_with("/dev/pts/") || output.starts_with("/dev/tty");
}

size_t terminalColumns(std::FILE* terminal) {
  constexpr size_t kUsualColumns = 80;
  winsize size{};
  return ioctl(fileno(terminal), TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col
                                                                            : kUsualColumns;
}

/// A console that has gone away is no reason to end a run.
void put(std::FILE* stream, std::string_view text) {
  static_cast<void>(std::fwrite(text.data(), 1, text.size(), stream));
  static_cast<void>(std::fflush(stream));
}

/// Writes what it can of `text` to a file that has no buffer, and leaves the rest in `text`.
void drain(std::string& text, std::ofstream& file) {
  text.erase(0, file.rdbuf()->sputn(text.data(), std::ssize(text)));
}

} // namespace

Console detectConsole(bool startedByLauncher) {
  const char* kind = std::getenv("TERM");
  if (kind != nullptr && std::string_view(kind) == "dumb")
    return Console::Plain;
  const bool terminal = startedByLauncher ? parentWritesToTerminal() : isatty(STDOUT_FILENO) != 0;
  return terminal ? Console::Terminal : Console::Plain;
}

void Log::openFile(const std::filesystem::path& path) {
  const std::scoped_lock lock(mutex_);
  file_.rdbuf()->pubsetbuf(nullptr, 0);
  file_.open(path, std::ios::app);
  if (file_.is_open())
    drain(backlog_, file_);
  if (!file_.is_open() || !backlog_.empty())
    throw Error("cannot write {}: {}", path.string(), std::generic_category().message(errno));
}

void Log::error(std::string_view message) {
  print(errors_, fmt::format("tbrun: error: {}", message));
  record(fmt::format("error: {}", message));
}

void Log::record(std::string_view line) {
  const std::scoped_lock lock(mutex_);
  const std::string stamped =
      fmt::format("{:%Y-%m-%dT%H:%M:%S}Z {}\n", fmt::gmtime(std::time(nullptr)), line);
  if (backlog_.size() < kMaxBacklogBytes)
    backlog_ += stamped;
  if (file_.is_open())
    drain(backlog_, file_);
}

void Log::showStatus(std::string_view line) {
  const std::scoped_lock lock(mutex_);
  if (console_ != Console::Terminal)
    return;
  // A line that wrapped could not be erased.
  put(out_, fmt::format("{}{}", kEraseLine, line.substr(0, terminalColumns(out_) - 1)));
  statusShown_ = true;
}

void Log::say(std::FILE* stream, std::string_view line) {
  if (console_ == Console::Quiet)
    return;
  // The console comes first, since the file's disk may be what has gone wrong.
  print(stream, line);
  record(line);
}

void Log::print(std::FILE* stream, std::string_view line) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(statusShown_, false))
    put(out_, kEraseLine);
  put(stream, fmt::format("{}\n", line));
}

} // namespace tb::runtime
