#include "runtime/cpu/cpu_device.h"

#include "runtime/cpu/target_choice.h"
#include "runtime/support/files.h"
#include "test/unit/runtime/sample_program.h"

#include <cstring>
#include <set>
#include <thread>

namespace tb::runtime {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

/// Acts as if a second rank held the same values.
class TwinRank : public Collectives, public AllReduce {
public:
  AllReduce& planAllReduce(schema::DType /*dtype*/,
                           std::vector<std::span<std::byte>> buffers) override {
    values_ = {reinterpret_cast<float*>(buffers[0].data()), buffers[0].size() / sizeof(float)};
    return *this;
  }
  AllGather& planAllGather(std::vector<std::span<std::byte>> /*buffers*/) override {
    throw std::logic_error("the sample program gathers nothing");
  }
  int ranks() const override { return 2; }
  void progress() override {}
  void start() override { other_.assign(values_.begin(), values_.end()); }
  void wait() override { std::ranges::transform(values_, other_, values_.begin(), std::plus()); }

private:
  std::span<float> values_;
  std::vector<float> other_;
};

class CpuDevice : public testing::Test {
protected:
  CpuDevice() {
    const std::vector<std::byte> code = readFile(TB_SAMPLE_KERNELS);
    program.targets[0]->code.resize(code.size());
    std::memcpy(program.targets[0]->code.data(), code.data(), code.size());
  }

  void load(int threads, Collectives* collectives = nullptr) {
    device.reset();
    artifact.emplace(toArtifact(program));
    device = createCpuDevice(*artifact->program().targets()->Get(0), threads, collectives);
  }

  void set(std::string_view name, const std::vector<double>& values) {
    writeNumbers(*device, artifact->variable(name), values);
  }

  std::vector<double> multiply(const std::vector<double>& x, const std::vector<double>& w) {
    set("x", x);
    set("w", w);
    device->run("gradient");
    return readNumbers(*device, artifact->variable("y"));
  }

  schema::ProgramT program = sampleProgram();
  std::optional<Artifact> artifact;
  std::unique_ptr<Device> device;
};

TEST_F(CpuDevice, RunsPhasesAndStepsInOrder) {
  for (const int threads : {1, 3}) {
    load(threads);
    EXPECT_THAT(multiply({1, 2, 3, 4}, {5, 6, 7, 8}), ElementsAre(32, 21, 12, 5));
  }
}

TEST_F(CpuDevice, SumsOverRanks) {
  TwinRank twin;
  load(1, &twin);
  EXPECT_THAT(multiply({1, 2, 3, 4}, {5, 6, 7, 8}), ElementsAre(64, 42, 24, 10));
}

TEST_F(CpuDevice, MovesSumsAlongWithinALongKernel) {
  struct SlowTwin final : TwinRank {
    void progress() override {
      ++polls;
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    void start() override {
      pollsBeforeSum = polls;
      TwinRank::start();
    }
    int polls = 0;
    int pollsBeforeSum = 0;
  } twin;
  load(1, &twin);
  device->run("gradient");
  // Each of the kernel's tasks ends long after the last poll began.
  EXPECT_GE(twin.pollsBeforeSum, 8);
}

TEST_F(CpuDevice, FlushesDenormalsOnlyWithinKernels) {
  load(3);
  const std::vector<double> tiny(4, 1e-20);
  EXPECT_THAT(multiply(tiny, tiny), testing::Each(0));
  volatile float factor = 1e-20F;
  EXPECT_NE(factor * factor, 0);
}

TEST_F(CpuDevice, StartsWithLiteralsAndZeros) {
  schema::TargetT& target = *program.targets[0];
  target.literals.push_back(std::make_unique<schema::LiteralT>(
      schema::LiteralT{.offset = target.variable_offsets[1], .data = {0, 0, 0x80, 0x3F}}));
  load(1);
  EXPECT_THAT(readNumbers(*device, artifact->variable("w")), ElementsAre(1, 0, 0, 0));
}

TEST_F(CpuDevice, ProfilesTheRunsSinceItWasAsked) {
  load(1);
  device->run("gradient");
  device->startProfile();
  device->run("gradient");
  device->run("gradient");
  const std::vector<ProfileRow> rows = device->profile();
  ASSERT_EQ(rows.size(), 2U);
  EXPECT_EQ(rows[0].name, "scale");
  EXPECT_EQ(rows[0].location, "sample.tb:7");
  EXPECT_EQ(rows[0].calls, 2);
  EXPECT_EQ(rows[0].flops, 8);
  EXPECT_EQ(rows[1].name, "copy");
}

TEST_F(CpuDevice, RefusesAValueOfAnotherSize) {
  load(1);
  EXPECT_THAT(errorOf([&] { set("w", {1, 2}); }), HasSubstr("`w` is f32[4]"));
}

TEST_F(CpuDevice, RefusesCodeThatLacksAPhase) {
  program.targets[0]->kernels[0]->phases[1]->symbol = "absent";
  EXPECT_THAT(errorOf([&] { load(1); }), HasSubstr("no function absent"));
}

TEST_F(CpuDevice, RefusesBytesThatAreNoCode) {
  program.targets[0]->code.assign(100, 'x');
  EXPECT_THAT(errorOf([&] { load(1); }), HasSubstr("cannot load the artifact's machine code"));
}

class TargetChoice : public testing::Test {
protected:
  TargetChoice() {
    auto wide = std::make_unique<schema::TargetT>(*program.targets[0]);
    wide->name = "cpu:x86-64-v4";
    wide->features.emplace_back("avx512f");
    program.targets.insert(program.targets.begin(), std::move(wide));
  }

  /// The target that is chosen, or the error.
  std::string choose(const std::set<std::string_view>& features, std::string_view name = {}) const {
    const HostCpu host{"node7", [&](std::string_view one) { return features.contains(one); }};
    try {
      return chooseCpuTarget(toArtifact(program), name, host).name()->str();
    } catch (const Error& error) {
      return error.what();
    }
  }

  schema::ProgramT program = sampleProgram();
};

TEST_F(TargetChoice, TakesTheFirstThatTheCpuCanRun) {
  EXPECT_EQ(choose({"avx2", "fma", "avx512f"}), "cpu:x86-64-v4");
  EXPECT_EQ(choose({"avx2", "fma"}), "cpu:x86-64-v3");
}

TEST_F(TargetChoice, TakesTheOneThatIsNamed) {
  EXPECT_EQ(choose({"avx2", "fma", "avx512f"}, "cpu:x86-64-v3"), "cpu:x86-64-v3");
  EXPECT_THAT(choose({"avx2", "fma"}, "cpu:z80"),
              HasSubstr("compiled for cpu:x86-64-v4, cpu:x86-64-v3"));
}

TEST_F(TargetChoice, NamesTheHostTheFeatureAndTheCure) {
  program.targets.pop_back();
  EXPECT_THAT(choose({"avx2", "fma"}), AllOf(HasSubstr("host node7 lacks avx512f"),
                                             HasSubstr("tbc compile --target cpu:x86-64-v3")));
  EXPECT_THAT(choose({}), AllOf(HasSubstr("lacks avx2"), HasSubstr("needs AVX2 and FMA")));
}

} // namespace
} // namespace tb::runtime
