#include "runtime/support/files.h"

#include "test/unit/support/scratch.h"

#include <csignal>

#include <sys/resource.h>
#include <sys/stat.h>

namespace tb::runtime {
namespace {

namespace fs = std::filesystem;

class Files : public ScratchTest {
protected:
  ptrdiff_t fileCount() const { return std::distance(fs::directory_iterator(root), {}); }
};

TEST_F(Files, ReadingAndMappingGiveTheSameBytes) {
  for (const std::string& contents : {std::string(), std::string("a\0b\r\n", 5)}) {
    const fs::path path = write("file", contents);
    EXPECT_EQ(contentsOf(path), contents);
    MappedFile original(path);
    const MappedFile moved(std::move(original));
    EXPECT_TRUE(std::ranges::equal(moved.bytes(), readFile(path)));
  }
}

TEST_F(Files, WhatIsNoFileIsNamedWithTheCause) {
  ASSERT_EQ(::mkfifo((root / "pipe").c_str(), 0600), 0);
  expectError([&] { readFile(root / "absent"); }, "absent: No such file");
  expectError([&] { readFile(root); }, "a folder, not a file");
  expectError([&] { MappedFile(root / "pipe").bytes(); }, "not a regular file");
  expectError([&] { writeFileAtomically(root / "absent/file", ""); }, "absent/file: No such file");
  expectError([&] { writeFileAtomically(root, ""); }, "it is a folder");
  expectError([&] { writeFileAtomically(root / "pipe", ""); }, "not a regular file");
}

TEST_F(Files, OldContentsLastUntilTheCommit) {
  const fs::path path = write("file", "old");
  AtomicFile file(path);
  file.write("ne");
  file.write("w");
  EXPECT_EQ(contentsOf(path), "old");
  file.commit();
  EXPECT_EQ(contentsOf(path), "new");
  EXPECT_EQ(fileCount(), 1);
}

TEST_F(Files, TwoWritersShareAFolder) {
  AtomicFile first(root / "first");
  first.write("1");
  writeFileAtomically(root / "second", "2");
  first.commit();
  EXPECT_EQ(contentsOf(root / "first") + contentsOf(root / "second"), "12");
}

TEST_F(Files, AFailedWriteKeepsTheOldFileAndLeavesNoOther) {
  const fs::path path = write("file", "old");
  rlimit usual{};
  ASSERT_EQ(::getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit tight{4, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ::setrlimit(RLIMIT_FSIZE, &tight);
  expectError([&] { writeFileAtomically(path, "more than fits"); }, "file: File too large");
  ::setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  EXPECT_EQ(contentsOf(path), "old");
  EXPECT_EQ(fileCount(), 1);
}

} // namespace
} // namespace tb::runtime
