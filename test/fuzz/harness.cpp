// Joins a target to libFuzzer, and adds its seeds to whatever corpus the command line names.

#include "runtime/support/error.h"
#include "runtime/support/files.h"
#include "test/fuzz/target.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <fstream>

namespace tb::fuzz {
namespace {

namespace fs = std::filesystem;

struct ScratchFolder {
  ScratchFolder() {
    std::string name = fs::temp_directory_path() / "tb-fuzz-XXXXXX";
    if (::mkdtemp(name.data()) == nullptr)
      throw runtime::Error("cannot create {}", name);
    path = name;
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  fs::path path;
};

fs::path writeSeeds() {
  int number = 0;
  for (const std::string& seed : seeds()) {
    // A seed that a change of format has made invalid would leave most of the parser unreached.
    parse(seed);
    writeScratch(fmt::format("seeds/{}", number++), seed);
  }
  return scratch() / "seeds";
}

} // namespace

const fs::path& scratch() {
  static const ScratchFolder kFolder;
  return kFolder.path;
}

fs::path writeScratch(const fs::path& name, std::string_view contents) {
  fs::path path = scratch() / name;
  fs::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << contents;
  return path;
}

std::string contentsOf(const fs::path& path) {
  const std::vector<std::byte> bytes = runtime::readFile(path);
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

} // namespace tb::fuzz

// NOLINTBEGIN(readability-identifier-naming): libFuzzer chose these names.

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  static std::vector<char*> arguments(*argv, *argv + *argc);
  // Given files instead of folders, libFuzzer only replays them.
  const auto isFile = [](const char* path) { return std::filesystem::is_regular_file(path); };
  if (std::any_of(arguments.begin() + 1, arguments.end(), isFile))
    return 0;
  static std::string seeds = tb::fuzz::writeSeeds();
  arguments.insert(arguments.end(), {seeds.data(), nullptr});
  ++*argc;
  *argv = arguments.data();
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) try {
  tb::fuzz::parse({reinterpret_cast<const char*>(data), size});
  return 0;
} catch (const tb::runtime::Error&) {
  return 0;
}

// NOLINTEND(readability-identifier-naming)
