#pragma once

#include <fmt/format.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

namespace tb::runtime {

enum class Console : uint8_t {
  /// Shows nothing but errors, as on every rank but the first.
  Quiet,
  /// A file or a pipe.
  Plain,
  /// Can redraw a line.
  Terminal,
};

/// What kind of console the user sees. A launcher hands its ranks a terminal of its own wherever
/// its output goes, so there it is the launcher's output that counts.
Console detectConsole(bool startedByLauncher);

/// Everything that a run says: to the console, and with timestamps to a file. Any thread may speak.
class Log {
public:
  explicit Log(std::FILE* out = stdout, std::FILE* errors = stderr) : out_(out), errors_(errors) {}

  void setConsole(Console console) { console_ = console; }
  Console console() const { return console_; }

  /// Appends to `path` from now on, starting with all that has been said so far.
  void openFile(const std::filesystem::path& path);

  template <typename... Args>
  void info(fmt::format_string<Args...> format, Args&&... args) {
    say(out_, fmt::format(format, std::forward<Args>(args)...));
  }

  template <typename... Args>
  void warn(fmt::format_string<Args...> format, Args&&... args) {
    say(errors_, "warning: " + fmt::format(format, std::forward<Args>(args)...));
  }

  void error(std::string_view message);

  /// Writes to the file only.
  void record(std::string_view line);

  /// Shows a line on a terminal until the next one, of any kind, replaces it.
  void showStatus(std::string_view line);

private:
  void say(std::FILE* stream, std::string_view line);
  void print(std::FILE* stream, std::string_view line);

  std::mutex mutex_;
  std::FILE* out_;
  std::FILE* errors_;
  Console console_ = Console::Plain;
  bool statusShown_ = false;
  std::ofstream file_;
  std::string backlog_;
};

} // namespace tb::runtime
