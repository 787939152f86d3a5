#pragma once

#include "test/cuda/cudnn/engines.h"

#include <cstring>

namespace tb::stand_in {

struct CudnnHandle : InContext {
  static constexpr const char* kNoun = "cuDNN handle";

  CUstream stream = nullptr;
};

/// A backend descriptor of any type.
struct Descriptor {
  static constexpr const char* kNoun = "descriptor";

  using Name = cudnnBackendAttributeName_t;

  struct Attribute {
    cudnnBackendAttributeType_t type;
    std::vector<std::byte> bytes;
    /// Copies, so the caller may destroy the originals.
    std::vector<Descriptor> descriptors;
  };

  cudnnBackendDescriptorType_t type;
  bool isFinal = false;
  std::map<Name, std::shared_ptr<const Attribute>> attributes;

  // What finalizing has worked out, where the type has such a thing.
  std::optional<Convolution> convolution;
  std::optional<EngineConfig> config;

  /// For heuristics, whose results can be fetched only once.
  bool gaveResults = false;

  void set(Name name, cudnnBackendAttributeType_t valueType, int64_t count, const void* values);

  /// It is a breach if the attribute was not set.
  const Attribute& get(Name name) const;
  const Descriptor& child(Name name) const { return get(name).descriptors.front(); }

  template <typename T>
  std::vector<T> values(Name name) const {
    const std::vector<std::byte>& bytes = get(name).bytes;
    std::vector<T> result(bytes.size() / sizeof(T));
    std::memcpy(static_cast<void*>(result.data()), bytes.data(), bytes.size());
    return result;
  }

  template <typename T>
  T value(Name name) const {
    return values<T>(name).front();
  }
};

bool isModelled(cudnnBackendDescriptorType_t type);

void finalize(Descriptor& descriptor);

/// The arguments of cudnnBackendGetAttribute.
struct Query {
  Descriptor::Name name;
  cudnnBackendAttributeType_t type;
  int64_t capacity;
  int64_t* count;
  void* values;
};

void answer(Descriptor& descriptor, const Query& query);

} // namespace tb::stand_in
