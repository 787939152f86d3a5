#pragma once

#include "runtime/report/log.h"

#include <nlohmann/json_fwd.hpp>

#include <dirent.h>

#include <filesystem>
#include <fstream>
#include <memory>
#include <string>

namespace tb::runtime {

using Json = nlohmann::ordered_json;

/// One line of JSON, or several if `indent` is given. A number that is not finite becomes null,
/// and a byte that is not UTF-8, as in some file names, becomes U+FFFD.
std::string toText(const Json& value, int indent = -1);

/// Throws now if a file could not be written at `path` later. Leaves nothing behind.
void checkWritable(const std::filesystem::path& path);

/// The folder that holds a run's results. Only rank 0 has one.
class RunDirectory {
public:
  /// Throws if a run in `path` would destroy another's result. Changes nothing.
  static void checkUnused(const std::filesystem::path& path);

  /// Creates and locks the folder, checks that it is writable, and sends `log` there.
  RunDirectory(std::filesystem::path path, Log& log);

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path weightsPath() const;
  std::filesystem::path predictionsPath() const;

  /// Adds a line to metrics.jsonl, which readers see at once.
  void appendMetrics(const Json& metrics);
  void writeSummary(const Json& summary) const;

private:
  std::filesystem::path path_;
  std::unique_ptr<DIR, int (*)(DIR*)> lock_{nullptr, closedir};
  std::ofstream metrics_;
  size_t metricsBytes_ = 0;
};

} // namespace tb::runtime
