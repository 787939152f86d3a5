#include "runtime/cuda/module.h"

#include "runtime/support/error.h"

#include <array>

namespace tb::runtime::cuda {
namespace {

bool hasCubinFor(const schema::Target& target, int capability) {
  return flatbuffers::VectorLength(target.cubin()) > 0 &&
         capability / 10 == target.capability() / 10 && capability >= target.capability();
}

/// Aligned as an ELF file has to be, and with the NUL that ends PTX.
std::vector<char> imageOf(const flatbuffers::Vector<uint8_t>& bytes) {
  std::vector<char> image(bytes.size() + 1);
  std::copy_n(bytes.data(), bytes.size(), image.data());
  return image;
}

CUmodule compile(const schema::Target& target) {
  std::array<char, 1024> log{};
  std::array options = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  std::array<void*, 2> values = {log.data(), asPointer(log.size() - 1)};
  CUmodule module = nullptr;
  const CUresult status = driver().cuModuleLoadDataEx.unchecked(
      &module, imageOf(*target.code()).data(), options.size(), options.data(), values.data());
  if (status != CUDA_SUCCESS) {
    const std::string_view complaints = log.data();
    throw Error("the driver cannot compile the {} code: {} {}; upgrade the driver, or compile for "
                "this GPU where tbc can find ptxas",
                target.name()->string_view(), describe(status),
                complaints.substr(0, complaints.find('\n')));
  }
  return module;
}

} // namespace

Module::Module(const schema::Target& target, int capability)
    : module_(load(target, capability), driver().cuModuleUnload.unchecked) {}

CUmodule Module::load(const schema::Target& target, int capability) {
  // A driver may refuse the cubin of a toolkit that is newer than itself.
  CUmodule module = nullptr;
  fromCubin_ = hasCubinFor(target, capability) &&
               driver().cuModuleLoadDataEx.unchecked(&module, imageOf(*target.cubin()).data(), 0,
                                                     nullptr, nullptr) == CUDA_SUCCESS;
  return fromCubin_ ? module : compile(target);
}

CUfunction Module::function(const char* symbol) const {
  CUfunction function = nullptr;
  const CUresult status = driver().cuModuleGetFunction.unchecked(&function, module_.get(), symbol);
  if (status != CUDA_SUCCESS)
    throw Error("cannot load the kernel `{}`: {}", symbol, describe(status));
  return function;
}

} // namespace tb::runtime::cuda
