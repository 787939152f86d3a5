// The driver's modules and kernel launches.

#include "test/cuda/device/settings.h"
#include "test/cuda/device/stream.h"
#include "test/cuda/driver/image.h"
#include "test/cuda/launch/launch.h"

#include <elf.h>

#include <cstdio>
#include <cstring>
#include <limits>

using namespace tb::stand_in;

namespace {

struct Module : InContext {
  static constexpr const char* kNoun = "module";

  Entries entries;
  std::shared_ptr<const KernelLibrary> library;
  std::map<std::string, CUfunction> functions;
};

struct Function : InContext {
  static constexpr const char* kNoun = "function";

  std::weak_ptr<const KernelLibrary> library;
  const tb::test::abi::Kernel* kernel = nullptr;
  uint64_t maxThreads = 0;
};

std::shared_ptr<Module> loadModule(const char* image) {
  auto module = std::make_shared<Module>();
  forbidCapture("loading a module");
  require(image != nullptr, "there is no image");
  module->entries = std::strncmp(image, ELFMAG, SELFMAG) == 0 ? readCubin(image) : readPtx(image);
  module->library = std::make_shared<KernelLibrary>(setting("KERNELS"), kernelHooks());
  return module;
}

void writeErrorLog(std::span<CUjit_option> options, void** values, const std::string& message) {
  auto buffer = std::ranges::find(options, CU_JIT_ERROR_LOG_BUFFER);
  auto size = std::ranges::find(options, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
  if (buffer == options.end() || size == options.end())
    return;
  // The size travels in place of a pointer, in both directions.
  void*& bytes = values[size - options.begin()];
  std::snprintf(static_cast<char*>(values[buffer - options.begin()]),
                static_cast<unsigned>(addressOf(bytes)), "%s", message.c_str());
  bytes = reinterpret_cast<void*>(std::min<uint64_t>(addressOf(bytes), message.size()));
}

std::shared_ptr<Function> findFunction(const Module& module, const std::string& name) {
  auto entry = module.entries.find(name);
  if (entry == module.entries.end())
    breach(CUDA_ERROR_NOT_FOUND, "the image has no entry ", name);
  auto function = std::make_shared<Function>();
  function->library = module.library;
  function->kernel = module.library->find(name);
  if (!function->kernel)
    breach(CUDA_ERROR_NOT_FOUND, "TB_STANDIN_KERNELS has no kernel ", name);
  size_t parameters = std::strlen(function->kernel->parameters);
  require(entry->second.parameters == parameters, name, " has ", entry->second.parameters,
          " parameters in the image and ", parameters, " in TB_STANDIN_KERNELS");
  function->maxThreads = std::min<uint64_t>(entry->second.maxThreads, function->kernel->maxThreads);
  return function;
}

std::vector<Address> readArguments(const Function& function, void** parameters) {
  std::vector<Address> arguments(std::strlen(function.kernel->parameters));
  require(parameters || arguments.empty(), "the kernel's arguments are missing");
  for (size_t index = 0; index < arguments.size(); ++index) {
    require(!DeviceMemory::isDeviceAddress(addressOf(parameters[index])), "kernelParams[", index,
            "] is the argument itself, not a pointer to it");
    std::memcpy(&arguments[index], parameters[index], sizeof(Address));
  }
  return arguments;
}

/// A captured launch does not keep its module loaded.
Work kernelWork(const Function& function, const Launch& unbound) {
  auto prepare = [unbound, library = function.library, &memory = function.context->memory] {
    Launch launch = unbound;
    launch.library = library.lock();
    require(launch.library != nullptr, "a kernel's module has been unloaded");
    return Action([launch = std::move(launch), &memory](Effects& effects) {
      runKernel(launch, memory, effects);
      return true;
    });
  };
  return {function.kernel->name, WorkKind::Kernel, prepare};
}

} // namespace

CUresult cuModuleLoadDataEx(CUmodule* handle, const void* image, unsigned optionCount,
                            CUjit_option* options, void** values) {
  CUresult result = driverCall(
      __func__, [&] { Handles<Module>::add(handle, loadModule(static_cast<const char*>(image))); });
  writeErrorLog({options, optionCount}, values, result == CUDA_SUCCESS ? "" : lastError());
  return result;
}

CUresult cuModuleUnload(CUmodule handle) {
  return driverCall(__func__, [&] {
    freeWhenIdle([&](Context&) {
      for (const auto& [name, function] : owned<Module>(handle)->functions)
        Handles<Function>::remove(function);
      Handles<Module>::remove(handle);
    });
  });
}

CUresult cuModuleGetFunction(CUfunction* handle, CUmodule moduleHandle, const char* name) {
  return driverCall(__func__, [&] {
    std::shared_ptr<Module> module = usable<Module>(moduleHandle);
    if (!module->functions.contains(name)) {
      forbidCapture("loading a kernel");
      std::shared_ptr<Function> function = findFunction(*module, name);
      Handles<Function>::add(&module->functions[name], function);
    }
    *handle = module->functions[name];
  });
}

CUresult cuLaunchKernel(CUfunction handle, unsigned gridX, unsigned gridY, unsigned gridZ,
                        unsigned blockX, unsigned blockY, unsigned blockZ, unsigned sharedBytes,
                        CUstream streamHandle, void** parameters, void** extra) {
  return driverCall(__func__, [&] {
    std::shared_ptr<Stream> stream = usableStream(streamHandle);
    std::shared_ptr<Function> function = usable<Function>(handle);
    const char* name = function->kernel->name;
    require(gridY == 1 && gridZ == 1 && blockY == 1 && blockZ == 1 && sharedBytes == 0 && !extra,
            "only 1-D launches with kernelParams and static shared memory are modelled");
    require(gridX >= 1 && gridX <= unsigned{std::numeric_limits<int32_t>::max()}, name,
            " has a grid of ", gridX, " blocks");
    require(blockX >= 1 && blockX <= function->maxThreads, name, " has a block of ", blockX,
            " threads, and allows up to ", function->maxThreads);
    stream->submit(kernelWork(*function, {nullptr, function->kernel, gridX, blockX,
                                          readArguments(*function, parameters)}));
    report().kernelsOutsideGraphs += !stream->capture;
  });
}
