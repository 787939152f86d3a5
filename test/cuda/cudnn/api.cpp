// cuDNN's entry points.

#include "test/cuda/cudnn/descriptor.h"
#include "test/cuda/device/settings.h"

#include <cstdio>

using namespace tb::stand_in;

namespace {

cudnnStatus_t call(const char* function, const Body& body) {
  return static_cast<cudnnStatus_t>(guard(function, CUDNN_STATUS_BAD_PARAM, body));
}

std::shared_ptr<Descriptor> finalized(const void* handle, cudnnBackendDescriptorType_t type,
                                      const char* noun) {
  std::shared_ptr<Descriptor> descriptor = Handles<Descriptor>::get(handle);
  require(descriptor->type == type && descriptor->isFinal, "there is no finalized ", noun);
  return descriptor;
}

Product bindPointers(const Descriptor& plan, const Descriptor& pack) {
  std::vector uids = pack.values<int64_t>(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  std::vector addresses = pack.values<Address>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
  Convolution conv = *plan.convolution;
  for (Tensor* tensor : {&conv.x, &conv.w, &conv.y}) {
    auto uid = std::ranges::find(uids, tensor->uid);
    require(uid != uids.end(), "the variant pack has no pointer for UID ", tensor->uid);
    tensor->view.address = addresses[uid - uids.begin()];
    require(tensor->view.address % tensor->alignment == 0, "misaligned: the tensor with UID ",
            tensor->uid, " declares an alignment of ", tensor->alignment);
  }
  Product product = plan.config->apply(conv);
  if (pack.attributes.contains(CUDNN_ATTR_VARIANT_PACK_WORKSPACE))
    product.workspace = pack.value<Address>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE);
  return product;
}

} // namespace

size_t cudnnGetVersion() {
  size_t version = 0;
  call(__func__, [&] { version = setting("CUDNN_VERSION", CUDNN_VERSION); });
  return version;
}

size_t cudnnGetCudartVersion() { return CUDART_VERSION; }

const char* cudnnGetErrorString(cudnnStatus_t status) {
  switch (CUDNN_STATUS_CATEGORY(status)) {
  case CUDNN_STATUS_SUCCESS:
    return "CUDNN_STATUS_SUCCESS";
  case CUDNN_STATUS_BAD_PARAM:
    return "CUDNN_STATUS_BAD_PARAM";
  case CUDNN_STATUS_NOT_SUPPORTED:
    return "CUDNN_STATUS_NOT_SUPPORTED";
  default:
    return "CUDNN_STATUS_NOT_INITIALIZED";
  }
}

void cudnnGetLastErrorString(char* message, size_t bytes) {
  std::snprintf(message, bytes, "%s", lastError().c_str());
}

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  return call(__func__, [&] {
    refuseOldDriver(CUDNN_STATUS_NOT_INITIALIZED);
    forbidCapture("creating a handle");
    Handles<CudnnHandle>::add(handle, std::make_shared<CudnnHandle>());
  });
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  return call(__func__, [&] {
    forbidCapture("destroying a handle");
    owned<CudnnHandle>(handle);
    Handles<CudnnHandle>::remove(handle);
  });
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  return call(__func__, [&] { usable<CudnnHandle>(handle)->stream = stream; });
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type,
                                           cudnnBackendDescriptor_t* handle) {
  return call(__func__, [&] {
    require(isModelled(type), "descriptor type ", type, " is not modelled");
    Handles<Descriptor>::add(handle, std::make_shared<Descriptor>(Descriptor{type}));
  });
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t handle) {
  return call(__func__, [&] { Handles<Descriptor>::remove(handle); });
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t handle,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void* values) {
  return call(__func__, [&] { Handles<Descriptor>::get(handle)->set(name, type, count, values); });
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t handle,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t capacity,
                                       int64_t* count, void* values) {
  return call(__func__, [&] {
    answer(*Handles<Descriptor>::get(handle), {name, type, capacity, count, values});
  });
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t handle) {
  return call(__func__, [&] { finalize(*Handles<Descriptor>::get(handle)); });
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                                  cudnnBackendDescriptor_t pack) {
  return call(__func__, [&] {
    std::shared_ptr<Stream> stream = usableStream(usable<CudnnHandle>(handle)->stream);
    submitProduct(
        bindPointers(*finalized(plan, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, "plan"),
                     *finalized(pack, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, "variant pack")),
        *stream);
  });
}
