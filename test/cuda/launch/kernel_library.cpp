#include "test/cuda/launch/kernel_library.h"

#include "test/cuda/device/call.h"

#include <dlfcn.h>

namespace tb::stand_in {
namespace {

template <typename T>
T* findSymbol(void* library, const char* name) {
  void* symbol = dlsym(library, name);
  require(symbol != nullptr, "TB_STANDIN_KERNELS was not made by host-kernels: it has no ", name);
  return static_cast<T*>(symbol);
}

template <typename Entry>
std::span<const Entry> findTable(void* library, const char* name) {
  const auto* entries = findSymbol<const Entry>(library, name);
  size_t count = 0;
  while (entries[count].name)
    ++count;
  return {entries, count};
}

} // namespace

KernelLibrary::KernelLibrary(const std::string& path, const abi::Hooks& hooks) {
  require(!path.empty(), "TB_STANDIN_KERNELS is not set");
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library)
    breach(CUDA_ERROR_FILE_NOT_FOUND, "cannot load TB_STANDIN_KERNELS: ", dlerror());
  handle_.reset(library, dlclose);
  *findSymbol<abi::Hooks>(library, abi::kHooksSymbol) = hooks;
  kernels_ = findTable<abi::Kernel>(library, abi::kKernelsSymbol);
  variables_ = findTable<abi::Variable>(library, abi::kVariablesSymbol);
}

const abi::Kernel* KernelLibrary::find(const std::string& name) const {
  for (const abi::Kernel& kernel : kernels_)
    if (kernel.name == name)
      return &kernel;
  return nullptr;
}

} // namespace tb::stand_in
