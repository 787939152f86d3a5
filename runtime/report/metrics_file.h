#pragma once

#include "runtime/report/log.h"

#include <cstdint>
#include <filesystem>
#include <string>

namespace tb::runtime {

/// metrics.jsonl: whole lines, at most one for each step, in order. Lines that the disk refuses
/// wait in memory, so that a disk that is full for a while costs neither them nor the run.
class MetricsFile {
public:
  /// Opens or creates the file, and drops the lines after `step`.
  MetricsFile(std::filesystem::path path, int64_t step, Log& log);
  MetricsFile(const MetricsFile&) = delete;
  MetricsFile& operator=(const MetricsFile&) = delete;
  ~MetricsFile();

  /// Of the last line, or 0.
  int64_t lastStep() const { return lastStep_; }

  /// Readers see the line at once. It replaces the last one if that has the same step.
  void append(int64_t step, std::string_view line);

  /// Throws if the lines that are waiting still cannot be written.
  void flush();

  /// Makes what has been written last through a power cut. Any thread may call it.
  void sync() const;

private:
  void findEnd(int64_t step);
  void cutToWritten() const;
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  Log& log_;
  int descriptor_;
  /// The size of the file.
  size_t written_ = 0;
  /// What belongs after that.
  std::string waiting_;
  int64_t lastStep_ = 0;
  size_t lastLineBytes_ = 0;
};

} // namespace tb::runtime
