#include "runtime/cpu/kernel_library.h"

#include "runtime/support/error.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace tb::runtime {
namespace {

Error loadError(std::string_view cause) {
  return Error("cannot load the artifact's machine code: {}", cause);
}

int createMemoryFile(std::span<const uint8_t> contents) {
  const int descriptor = memfd_create("tb-kernels", MFD_CLOEXEC);
  if (descriptor < 0)
    throw loadError(std::generic_category().message(errno));
  while (!contents.empty()) {
    const ssize_t written = write(descriptor, contents.data(), contents.size());
    if (written < 0) {
      const std::string cause = std::generic_category().message(errno);
      close(descriptor);
      throw loadError(cause);
    }
    contents = contents.subspan(written);
  }
  return descriptor;
}

} // namespace

KernelLibrary::KernelLibrary(std::span<const uint8_t> sharedObject)
    : descriptor_(createMemoryFile(sharedObject)),
      handle_(dlopen(fmt::format("/proc/self/fd/{}", descriptor_).c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) {
    close(descriptor_);
    throw loadError(dlerror());
  }
}

KernelLibrary::~KernelLibrary() {
  dlclose(handle_);
  close(descriptor_);
}

PhaseFunction KernelLibrary::function(const std::string& symbol) const {
  void* address = dlsym(handle_, symbol.c_str());
  if (address == nullptr)
    throw loadError(fmt::format("it has no function {}", symbol));
  return reinterpret_cast<PhaseFunction>(address);
}

} // namespace tb::runtime
