#include "runtime/cuda/shared_library.h"

#include "runtime/support/error.h"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>

namespace tb::runtime::cuda {
namespace {

/// Leaves the cause of a failure to `dlerror`.
void* load(const std::string& soname) {
  constexpr int kMode = RTLD_NOW | RTLD_LOCAL;
  if (void* handle = dlopen(soname.c_str(), kMode))
    return handle;
  const char* home = std::getenv("CUDA_HOME");
  for (const char* folder : {"lib64", "lib"}) {
    const std::string path =
        fmt::format("{}/{}/{}", home != nullptr ? home : "/usr/local/cuda", folder, soname);
    if (access(path.c_str(), F_OK) == 0)
      return dlopen(path.c_str(), kMode);
  }
  return nullptr;
}

} // namespace

SharedLibrary::SharedLibrary(std::string soname, std::string package)
    : soname_(std::move(soname)), package_(std::move(package)), handle_(load(soname_)) {
  if (handle_ == nullptr)
    refuse(fmt::format("cannot be loaded ({})", dlerror()));
}

bool SharedLibrary::exists(const std::string& soname) { return load(soname) != nullptr; }

void SharedLibrary::refuse(const std::string& problem) const {
  throw Error("{} {}; install {} and put its folder in LD_LIBRARY_PATH, or use --device cpu",
              soname_, problem, package_);
}

void* SharedLibrary::address(const char* symbol) const {
  void* found = dlsym(handle_, symbol);
  if (found == nullptr)
    refuse(fmt::format("is too old to have {}", symbol));
  return found;
}

std::string formatVersion(size_t version, size_t majorUnit, size_t minorUnit) {
  return fmt::format("{}.{}.{}", version / majorUnit, version % majorUnit / minorUnit,
                     version % minorUnit);
}

} // namespace tb::runtime::cuda
