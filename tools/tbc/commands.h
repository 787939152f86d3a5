// The subcommands of tbc. Each throws a `runtime::Error`, or returns false once the compiler has
// printed a diagnostic.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tb::tbc {

struct SourceArguments {
  std::string path;
  /// Each is `name=value`.
  std::vector<std::string> defines;
  bool ema = false;
  bool clip = false;
  std::vector<std::string> freeze;
  std::vector<std::string> trainOnly;
};

struct CompileArguments {
  SourceArguments source;
  std::string output;
  /// Both are empty unless given.
  std::string precision;
  std::string lossScale;
  std::vector<std::string> targets;
  std::optional<uint64_t> memoryLimit;
  std::string stage;
  bool showTimes = false;
};

struct InspectArguments {
  std::string path;
  bool json = false;
};

bool runCompile(const CompileArguments& arguments);
bool runCheck(const SourceArguments& arguments);
void runInspect(const InspectArguments& arguments);

/// The stages that `--emit` takes.
std::vector<std::string> stageNames();

} // namespace tb::tbc
