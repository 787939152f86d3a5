#include "test/cuda/checks/fixture.h"

#include "test/cuda/host_kernels/compile.h"

#include <nlohmann/json.hpp>
#include <unistd.h>

#include <fstream>

namespace tb::test {
namespace {

struct CallFailed : std::runtime_error {
  using runtime_error::runtime_error;
};

} // namespace

void ok(int status) {
  if (status != 0)
    throw CallFailed("a call failed with status " + std::to_string(status));
}

testing::AssertionResult breaches(const std::string& words, const std::function<int()>& calls) {
  testing::internal::CaptureStderr();
  bool failed = false;
  try {
    ok(calls());
  } catch (const CallFailed&) {
    failed = true;
  }
  std::string printed = testing::internal::GetCapturedStderr();
  if (failed && printed.starts_with("stand-in: ") && printed.find(words) != std::string::npos &&
      std::ranges::count(printed, '\n') == 1)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << (failed ? "failed" : "passed") << ", with: " << printed;
}

void StandInTest::SetUp() {
  std::string pattern = testing::TempDir() + "stand-ins-XXXXXX";
  ASSERT_NE(mkdtemp(pattern.data()), nullptr);
  folder = pattern;
  unsetenv("CUDA_VISIBLE_DEVICES");
  open(0);
}

void StandInTest::TearDown() {
  close();
  for (const std::string& variable : variables_)
    unsetenv(variable.c_str());
  std::filesystem::remove_all(folder);
}

void StandInTest::open(int ordinal) {
  close();
  ordinal_ = ordinal;
  ok(cuInit(0));
  ok(cuDevicePrimaryCtxRetain(&context, ordinal));
  ok(cuCtxSetCurrent(context));
  for (CUstream* created : {&stream, &side})
    ok(cuStreamCreateWithPriority(created, CU_STREAM_NON_BLOCKING, 0));
}

void StandInTest::close() {
  if (context)
    ok(cuDevicePrimaryCtxRelease(ordinal_));
  context = nullptr;
}

void StandInTest::set(const std::string& name, const std::string& value) {
  setenv(variables_.emplace_back("TB_STANDIN_" + name).c_str(), value.c_str(), 1);
}

CUdeviceptr StandInTest::allocate(size_t bytes) {
  CUdeviceptr address = 0;
  ok(cuMemAlloc(&address, bytes));
  return address;
}

CUevent StandInTest::record(CUstream on) {
  CUevent event = nullptr;
  ok(cuEventCreate(&event, CU_EVENT_DEFAULT));
  ok(cuEventRecord(event, on));
  return event;
}

void StandInTest::order(CUstream other, CUstream waiter) {
  ok(cuStreamWaitEvent(waiter, record(other), 0));
}

void StandInTest::compile(const std::string& ir) {
  std::string path = folder / (std::to_string(variables_.size()) + ".so");
  std::ofstream(path) << compileKernelsForHost("target triple = \"nvptx64-nvidia-cuda\"\n" + ir);
  set("KERNELS", path);
}

std::string StandInTest::ptx(int parameters, const std::string& target) {
  std::string text = ".version 7.8\n.target " + target + "\n.address_size 64\n.visible .entry k(";
  for (int index = 0; index < parameters; ++index)
    text += (index > 0 ? ",\n.param .u64 p" : ".param .u64 p") + std::to_string(index);
  return text + ")\n.maxntid 256, 1, 1\n{\nret;\n}\n";
}

CUfunction StandInTest::load(const std::string& ir, int parameters) {
  compile(ir);
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  ok(cuModuleLoadDataEx(&module, ptx(parameters).c_str(), 0, nullptr, nullptr));
  ok(cuModuleGetFunction(&kernel, module, "k"));
  return kernel;
}

CUresult StandInTest::launch(CUfunction kernel, unsigned blocks, unsigned threads,
                             std::vector<CUdeviceptr> arguments) {
  std::vector<void*> pointers(arguments.size());
  for (size_t index = 0; index < arguments.size(); ++index)
    pointers[index] = &arguments[index];
  return cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, 0, stream, pointers.data(), nullptr);
}

CUgraphExec StandInTest::capture(const std::function<void()>& calls) {
  CUgraph graph = nullptr;
  CUgraphExec exec = nullptr;
  ok(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
  calls();
  ok(cuStreamEndCapture(stream, &graph));
  ok(cuGraphInstantiateWithFlags(&exec, graph, 0));
  ok(cuGraphDestroy(graph));
  return exec;
}

void StandInTest::endBrokenCapture() {
  CUgraph graph = nullptr;
  EXPECT_EQ(cuStreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

std::string StandInTest::lastLaunch(const std::string& key) {
  set("REPORT", folder / "report");
  close();
  std::ifstream file(folder / ("report." + std::to_string(getpid()) + ".json"));
  return nlohmann::json::parse(file).at("launches").back().at(key).dump();
}

} // namespace tb::test
