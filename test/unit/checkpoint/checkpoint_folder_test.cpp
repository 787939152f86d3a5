#include "runtime/checkpoint/checkpoint_folder.h"

#include "test/unit/support/scratch.h"

#include <sys/resource.h>

#include <csignal>

namespace tb::runtime {
namespace {

class CheckpointFolderTest : public ScratchTest {
protected:
  CheckpointFolderTest() { log_.setConsole(Console::Quiet); }

  CheckpointFolder folder() { return {root, log_}; }

  void save(int64_t step, int64_t keep) {
    const std::vector<int64_t> values(64, step);
    const auto bytes = std::as_bytes(std::span(values));
    folder().add(
        {{"a", {ElementType::I64, {8, 8}, bytes}}, {"b", {ElementType::I32, {128}, bytes}}},
        {.counters = {.steps = step}, .metrics = "{}"}, keep);
  }

  /// The process is killed when it has written that many bytes.
  void saveUntil(rlim_t bytes) {
    std::signal(SIGXFSZ, [](int) { std::raise(SIGKILL); });
    const rlimit limit{bytes, bytes};
    setrlimit(RLIMIT_FSIZE, &limit);
    save(2, /*keep=*/1);
    std::raise(SIGKILL);
  }

  int64_t newestStep() { return folder().openNewest().value().record.counters.steps; }

private:
  Log log_;
};

TEST_F(CheckpointFolderTest, AKillAtAnyPointOfASaveLeavesTheOldOrTheNew) {
  constexpr rlim_t kPoints = 20;
  save(1, /*keep=*/1);
  const rlim_t size = std::filesystem::file_size(folder().pathOf(1));
  for (rlim_t point = 0; point <= kPoints; ++point) {
    EXPECT_EXIT(saveUntil(size * point / kPoints), testing::KilledBySignal(SIGKILL), "");
    EXPECT_EQ(newestStep(), point < kPoints ? 1 : 2);
    EXPECT_EQ(std::filesystem::exists(folder().pathOf(2)), point == kPoints);
  }
}

TEST_F(CheckpointFolderTest, AFlippedBitInAnyByteIsNoticed) {
  save(1, /*keep=*/2);
  save(2, /*keep=*/2);
  const std::string whole = contentsOf(folder().pathOf(2));
  for (size_t i = 0; i < whole.size(); ++i) {
    std::string damaged = whole;
    damaged[i] ^= static_cast<char>(1 << i % 8);
    write(checkpointName(2), damaged);
    EXPECT_EQ(newestStep(), 1) << "byte " << i;
  }
}

TEST_F(CheckpointFolderTest, OtherFilesAreNeitherTakenNorRemoved) {
  const char* const names[] = {"step-9.safetensors", "step-.safetensors", "mine.safetensors"};
  for (const char* name : names)
    write(name, "mine");
  save(1, /*keep=*/1);
  EXPECT_EQ(newestStep(), 1);
  for (const char* name : names)
    EXPECT_EQ(contentsOf(root / name), "mine");
}

TEST(CheckpointRecord, APositionOutsideItsEpochIsRefused) {
  const CheckpointRecord record{.launch = {.epochSamples = 5}, .counters = {.position = {0, 5}}};
  expectError([&] { parseRecord(formatRecord(record)); }, "`offset`");
  expectError([] { parseRecord("{}"); }, "launch");
}

} // namespace
} // namespace tb::runtime
