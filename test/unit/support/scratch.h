#pragma once

#include "runtime/support/error.h"
#include "runtime/support/files.h"

#include <gmock/gmock.h>

#include <cstdlib>
#include <fstream>
#include <source_location>

namespace tb::runtime {

/// Gives each test an empty folder.
class ScratchTest : public testing::Test {
protected:
  void SetUp() override {
    std::string name = std::filesystem::temp_directory_path() / "tb-test-XXXXXX";
    ASSERT_NE(::mkdtemp(name.data()), nullptr);
    // One level down, so that what lies beside the folder is the test's own too.
    root = std::filesystem::path(name) / "root";
    std::filesystem::create_directory(root);
  }

  void TearDown() override { std::filesystem::remove_all(root.parent_path()); }

  /// Writes a file below `root`, making the folders on the way.
  std::filesystem::path write(const std::filesystem::path& name, std::string_view contents) const {
    std::filesystem::path path = root / name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path, std::ios::binary) << contents;
    return path;
  }

  std::filesystem::path root;
};

inline std::string contentsOf(const std::filesystem::path& path) {
  const std::vector<std::byte> bytes = readFile(path);
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// Expects `action` to throw an Error whose message holds `fragment`.
template <typename Action>
void expectError(Action action, const std::string& fragment,
                 std::source_location caller = std::source_location::current()) {
  const testing::ScopedTrace trace(caller.file_name(), static_cast<int>(caller.line()), fragment);
  try {
    action();
    ADD_FAILURE() << "nothing was thrown";
  } catch (const Error& error) {
    EXPECT_THAT(error.what(), testing::HasSubstr(fragment));
  }
}

} // namespace tb::runtime
