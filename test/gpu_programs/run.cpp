// Runs exported programs on the first GPU: `run-programs NAME.bin...`
//
// Each gets one line, `ok NAME` or `FAILED NAME: WHY`. A fault can end a process's use of CUDA, so
// this stops after any error but a wrong result. Its caller can then start it again on the rest.

#include "runtime/artifact/artifact.h"
#include "runtime/cuda/cuda_device.h"
#include "runtime/device/element_type.h"
#include "runtime/support/error.h"
#include "runtime/support/safetensors.h"
#include "test/gpu_programs/files.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <optional>

namespace tb::test {
namespace {

using namespace exported;
using namespace runtime;
using Bytes = std::vector<std::byte>;

template <typename T>
std::vector<T> elementsOf(std::span<const std::byte> bytes) {
  std::vector<T> elements(bytes.size() / sizeof(T));
  std::ranges::copy(bytes, std::as_writable_bytes(std::span(elements)).begin());
  return elements;
}

class ExportedProgram {
public:
  explicit ExportedProgram(std::filesystem::path path)
      : artifact_(Artifact::load(path)), values_(path.replace_extension(kValuesExtension)) {}

  /// What is wrong with it on the GPU, or else nothing.
  std::string check() const {
    const std::unique_ptr<Device> gpu = createCudaDevice(*artifact_.program().targets()->Get(0));
    const std::vector<Bytes> memory = run(*gpu);
    for (const Variable& variable : artifact_.variables())
      if (const std::string fault = compare(variable, memory[variable.index]); !fault.empty())
        return fmt::format("in @{}, {}", variable.name, fault);

    // A run on NaNs leaves them in the results and the temporaries.
    for (const Variable& variable : artifact_.variables()) {
      const std::byte fill{variable.dtype == schema::DType::Bool ? uint8_t{1} : uint8_t{0xFF}};
      gpu->write(variable, Bytes(variable.bytes(), fill));
    }
    gpu->run(metadata(kEntryKey));
    return run(*gpu) == memory ? "" : "the bits differ in a second run, in used memory";
  }

private:
  const std::string& metadata(const char* key) const {
    const auto entry = values_.metadata().find(key);
    if (entry == values_.metadata().end())
      throw Error("{} has no `{}` in its metadata", values_.path().string(), key);
    return entry->second;
  }

  /// The contents of all variables afterwards.
  std::vector<Bytes> run(Device& gpu) const {
    for (const Variable& variable : artifact_.variables())
      if (const TensorView* input = values_.find(kInputPrefix + variable.name))
        gpu.write(variable, input->bytes);
    gpu.run(metadata(kEntryKey));
    std::vector<Bytes> memory;
    for (const Variable& variable : artifact_.variables())
      memory.push_back(readBytes(gpu, variable));
    return memory;
  }

  std::string compare(const Variable& variable, const Bytes& actual) const {
    const TensorView* expected = values_.find(kExpectedPrefix + variable.name);
    if (expected == nullptr)
      expected = values_.find(kInputPrefix + variable.name);
    if (expected == nullptr || expected->bytes.size() != actual.size())
      throw Error("{} has no {} for @{}", values_.path().string(), variable.type(), variable.name);
    return withElementType(variable.dtype, [&]<typename T>() {
      return compare(elementsOf<T>(actual), elementsOf<T>(expected->bytes));
    });
  }

  /// By the rule of `Tolerance`, in test/unit/programs/program.h.
  template <typename T>
  std::string compare(const std::vector<T>& actual, const std::vector<T>& expected) const {
    const double relative = std::stod(metadata(kRelativeKey));
    double floor = std::stod(metadata(kFloorKey));
    if (metadata(kPerTensorKey) == "1")
      for (const T element : expected)
        if (std::isfinite(element))
          floor = std::max(floor, std::abs(static_cast<double>(element)));
    auto isNear = [&](double got, double wanted) {
      if (!std::isfinite(wanted))
        return std::isnan(got) && std::isnan(wanted);
      return std::abs(got - wanted) <= relative * std::max(std::abs(wanted), floor);
    };

    std::vector<size_t> wrong;
    for (size_t i = 0; i < expected.size(); ++i)
      if (actual[i] != expected[i] &&
          !(std::is_floating_point_v<T> && isNear(actual[i], expected[i])))
        wrong.push_back(i);
    if (wrong.empty())
      return {};
    return fmt::format("{} of {} elements differ: [{}] is {}, not {}", wrong.size(),
                       expected.size(), wrong[0], actual[wrong[0]], expected[wrong[0]]);
  }

  Artifact artifact_;
  SafetensorsFile values_;
};

int firstGpu() {
  const HostGpus host = findGpus();
  if (host.gpus.empty())
    throw Error("{}", host.absence);
  return host.gpus.front().ordinal;
}

/// At once, since the next program may crash.
void report(const std::filesystem::path& path, std::string_view fault) {
  std::cout << (fault.empty() ? "ok " : "FAILED ") << path.stem().string()
            << (fault.empty() ? "" : ": ") << fault << '\n'
            << std::flush;
}

} // namespace
} // namespace tb::test

int main(int argc, char** argv) {
  if (argc < 2) {
    std::cerr << "usage: run-programs NAME.bin...\n";
    return EXIT_FAILURE;
  }
  int status = EXIT_SUCCESS;
  // Held throughout, because making a context takes longer than a program does.
  std::optional<tb::runtime::GpuContext> context;
  for (const char* path : std::span(argv + 1, argv + argc)) {
    try {
      if (!context)
        context.emplace(tb::test::firstGpu());
      const std::string fault = tb::test::ExportedProgram(path).check();
      tb::test::report(path, fault);
      if (!fault.empty())
        status = EXIT_FAILURE;
    } catch (const std::exception& error) {
      tb::test::report(path, error.what());
      // The exit handlers of a GPU's libraries would wait for a GPU that may be stuck.
      std::_Exit(EXIT_FAILURE);
    }
  }
  return status;
}
