#pragma once

#include <nlohmann/json_fwd.hpp>

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>

namespace tb::runtime {

class Log;

/// Writes a file of events for TensorBoard. Each launch of a run has its own. Events that cannot
/// be written are dropped with a warning, since metrics.jsonl is the record.
class TensorBoardWriter {
public:
  /// TensorBoard drops what earlier launches have written for `firstStep` and beyond, and for an
  /// earlier step that this one begins by repeating.
  TensorBoardWriter(const std::filesystem::path& folder, int64_t firstStep, Log& log);

  /// Takes a line of metrics.jsonl. Its numbers become train/NAME, and those of its evaluation
  /// eval/NAME. Readers see them at once.
  void add(const nlohmann::ordered_json& metrics);

private:
  void append(const std::string& records);

  std::filesystem::path path_;
  Log& log_;
  std::ofstream file_;
  int64_t firstStep_;
  uint64_t bytes_ = 0;
  bool warned_ = false;
};

} // namespace tb::runtime
