#pragma once

#include "runtime/cuda/resources.h"

#include <cudnn_graph.h>

#include <memory>
#include <span>
#include <vector>

namespace tb::runtime::cuda {

template <>
void checkStatus(cudnnStatus_t status, const char* function);

struct Cudnn {
  SharedLibrary library;
  TB_PLAIN(cudnnGetVersion);
  TB_PLAIN(cudnnGetErrorString);
  TB_PLAIN(cudnnGetLastErrorString);
  TB_CHECKED(cudnnCreate);
  TB_CHECKED(cudnnDestroy);
  TB_CHECKED(cudnnSetStream);
  TB_CHECKED(cudnnBackendCreateDescriptor);
  TB_CHECKED(cudnnBackendDestroyDescriptor);
  TB_CHECKED(cudnnBackendSetAttribute);
  TB_CHECKED(cudnnBackendGetAttribute);
  TB_CHECKED(cudnnBackendFinalize);
  TB_CHECKED(cudnnBackendExecute);
};

/// Throws if the library is missing or too old.
const Cudnn& cudnn();
std::string cudnnVersion();

Owned<cudnnHandle_t> createCudnnHandle(CUstream stream);

/// One of the objects of cuDNN's graph API. Copies share it, and it keeps alive the descriptors
/// that it refers to.
class Descriptor {
public:
  using Attribute = cudnnBackendAttributeName_t;
  using Type = cudnnBackendAttributeType_t;

  explicit Descriptor(cudnnBackendDescriptorType_t kind);

  cudnnBackendDescriptor_t get() const { return state_->handle.get(); }

  /// `T` must be the C type that `type` stands for.
  template <typename T>
  Descriptor& setList(Attribute name, Type type, std::span<const T> values) {
    cudnn().cudnnBackendSetAttribute(get(), name, type, std::ssize(values),
                                     static_cast<const void*>(values.data()));
    return *this;
  }

  template <typename T>
  Descriptor& set(Attribute name, Type type, const T& value) {
    return setList<T>(name, type, {&value, 1});
  }

  Descriptor& set(Attribute name, const std::vector<int64_t>& values);
  Descriptor& set(Attribute name, const Descriptor& part);

  Descriptor& finalize();

  /// For a descriptor that asks cuDNN whether it can do something.
  cudnnStatus_t tryFinalize();

  /// The values of an attribute, of which there are at most `limit`.
  template <typename T>
  std::vector<T> list(Attribute name, Type type, int64_t limit) const {
    std::vector<T> values(limit);
    int64_t count = 0;
    cudnn().cudnnBackendGetAttribute(get(), name, type, limit, &count, values.data());
    values.resize(std::min(count, limit));
    return values;
  }

  int64_t integer(Attribute name) const { return list<int64_t>(name, CUDNN_TYPE_INT64, 1).at(0); }

  /// How many descriptors an attribute holds.
  int64_t count(Attribute name) const;

  /// The same as `list`, for descriptors of one `kind`.
  std::vector<Descriptor> parts(Attribute name, cudnnBackendDescriptorType_t kind,
                                int64_t limit) const;

private:
  struct State {
    /// First, so that they outlive the handle.
    std::vector<Descriptor> needs;
    Owned<cudnnBackendDescriptor_t> handle;
  };

  std::shared_ptr<State> state_;
};

} // namespace tb::runtime::cuda
