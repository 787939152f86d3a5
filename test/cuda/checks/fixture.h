#pragma once

#include <cuda.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <functional>

namespace tb::test {

/// Throws unless the status of a library call is success.
void ok(int status);

/// Whether `calls` fail, by returning or through `ok`, and print one breach that has `words` in it.
testing::AssertionResult breaches(const std::string& words, const std::function<int()>& calls);

inline void* pointer(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

/// A fresh context with two streams, and a folder of its own.
class StandInTest : public testing::Test {
protected:
  void SetUp() override;
  void TearDown() override;

  void open(int ordinal);
  void close();

  /// Sets TB_STANDIN_`name` until the end of the test.
  void set(const std::string& name, const std::string& value);

  CUdeviceptr allocate(size_t bytes);
  CUevent record(CUstream on);

  /// Makes later work of `waiter` wait for the work queued so far on `other`.
  void order(CUstream other, CUstream waiter);

  template <typename T>
  CUdeviceptr upload(const std::vector<T>& values) {
    CUdeviceptr address = allocate(values.size() * sizeof(T));
    ok(cuMemcpyHtoDAsync(address, values.data(), values.size() * sizeof(T), stream));
    return address;
  }

  template <typename T = float>
  std::vector<T> download(CUdeviceptr address, size_t count) {
    std::vector<T> values(count);
    ok(cuMemcpyDtoHAsync(values.data(), address, count * sizeof(T), stream));
    return values;
  }

  /// Compiles NVVM IR for the host, as the kernels of the next module to be loaded.
  void compile(const std::string& ir);

  /// PTX for a kernel `k`, with no code.
  static std::string ptx(int parameters, const std::string& target = "sm_80");

  /// Loads the kernel `k` of the IR.
  CUfunction load(const std::string& ir, int parameters);

  CUresult launch(CUfunction kernel, unsigned blocks, unsigned threads,
                  std::vector<CUdeviceptr> arguments);

  /// Captures what `calls` queue on `stream`.
  CUgraphExec capture(const std::function<void()>& calls);

  /// Ends a capture that a breach has spoiled.
  void endBrokenCapture();

  /// Releases the context, and returns as JSON one figure of the report's last graph launch.
  std::string lastLaunch(const std::string& key);

  std::filesystem::path folder;
  CUcontext context = nullptr;
  CUstream stream = nullptr;
  CUstream side = nullptr;

private:
  int ordinal_ = 0;
  std::vector<std::string> variables_;
};

} // namespace tb::test
