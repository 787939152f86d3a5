#include "runtime/cuda/cudnn.h"

#include "runtime/support/error.h"

#include <array>

namespace tb::runtime::cuda {
namespace {

/// The first release for CUDA 13.
constexpr size_t kOldestVersion = 91200;

/// Version 9 gave the major number another digit.
std::string spellVersion(size_t version) {
  return formatVersion(version, version < 90000 ? 1000 : 10000, 100);
}

Cudnn loadCudnn() {
  const SharedLibrary library(
      "libcudnn.so.9",
      fmt::format("cuDNN {} or later (the wheel nvidia-cudnn-cu13)", spellVersion(kOldestVersion)));
  const size_t version = library.find<decltype(cudnnGetVersion)>("cudnnGetVersion")();
  if (version < kOldestVersion)
    library.refuse(fmt::format("is too old, at version {}", spellVersion(version)));
  return {library};
}

} // namespace

template <>
void checkStatus(cudnnStatus_t status, const char* function) {
  if (status == CUDNN_STATUS_SUCCESS)
    return;
  std::array<char, 512> detail{};
  cudnn().cudnnGetLastErrorString(detail.data(), detail.size() - 1);
  const std::string_view text = detail.data();
  throw Error("{} failed: {} {}", function, cudnn().cudnnGetErrorString(status),
              text.substr(0, text.find('\n')));
}

const Cudnn& cudnn() {
  static const Cudnn kCudnn = loadCudnn();
  return kCudnn;
}

std::string cudnnVersion() { return spellVersion(cudnn().cudnnGetVersion()); }

Owned<cudnnHandle_t> createCudnnHandle(CUstream stream) {
  cudnnHandle_t handle = nullptr;
  const Cudnn& api = cudnn();
  if (const cudnnStatus_t status = api.cudnnCreate.unchecked(&handle);
      status != CUDNN_STATUS_SUCCESS)
    api.library.refuse(fmt::format("does not start ({})", api.cudnnGetErrorString(status)));
  api.cudnnSetStream(handle, stream);
  return {handle, api.cudnnDestroy.unchecked};
}

Descriptor::Descriptor(cudnnBackendDescriptorType_t kind) {
  cudnnBackendDescriptor_t handle = nullptr;
  cudnn().cudnnBackendCreateDescriptor(kind, &handle);
  state_ = std::make_shared<State>(
      State{.handle = {handle, cudnn().cudnnBackendDestroyDescriptor.unchecked}});
}

Descriptor& Descriptor::set(Attribute name, const std::vector<int64_t>& values) {
  return setList<int64_t>(name, CUDNN_TYPE_INT64, values);
}

Descriptor& Descriptor::set(Attribute name, const Descriptor& part) {
  state_->needs.push_back(part);
  return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, part.get());
}

Descriptor& Descriptor::finalize() {
  cudnn().cudnnBackendFinalize(get());
  return *this;
}

cudnnStatus_t Descriptor::tryFinalize() { return cudnn().cudnnBackendFinalize.unchecked(get()); }

int64_t Descriptor::count(Attribute name) const {
  int64_t count = 0;
  cudnn().cudnnBackendGetAttribute(get(), name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, &count, nullptr);
  return count;
}

std::vector<Descriptor> Descriptor::parts(Attribute name, cudnnBackendDescriptorType_t kind,
                                          int64_t limit) const {
  // cuDNN fills descriptors that the caller has created.
  std::vector<Descriptor> parts;
  std::vector<cudnnBackendDescriptor_t> handles;
  for (int64_t i = 0; i < limit; ++i) {
    handles.push_back(parts.emplace_back(kind).get());
    parts.back().state_->needs.push_back(*this);
  }
  int64_t count = 0;
  if (limit > 0)
    cudnn().cudnnBackendGetAttribute(get(), name, CUDNN_TYPE_BACKEND_DESCRIPTOR, limit, &count,
                                     static_cast<void*>(handles.data()));
  parts.erase(parts.begin() + std::min(count, limit), parts.end());
  return parts;
}

} // namespace tb::runtime::cuda
