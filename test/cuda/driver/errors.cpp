// The driver's names and descriptions of errors.

#include <cuda.h>

namespace {

struct Error {
  CUresult result;
  const char* name;
  const char* description;
};

#define TB_ERROR(name, description) {name, #name, description}
constexpr Error kErrors[] = {
    TB_ERROR(CUDA_SUCCESS, "no error"),
    TB_ERROR(CUDA_ERROR_INVALID_VALUE, "invalid argument"),
    TB_ERROR(CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
    TB_ERROR(CUDA_ERROR_NOT_INITIALIZED, "initialization error"),
    TB_ERROR(CUDA_ERROR_NO_DEVICE, "no CUDA-capable device is detected"),
    TB_ERROR(CUDA_ERROR_INVALID_DEVICE, "invalid device ordinal"),
    TB_ERROR(CUDA_ERROR_INVALID_IMAGE, "invalid kernel image"),
    TB_ERROR(CUDA_ERROR_INVALID_CONTEXT, "invalid device context"),
    TB_ERROR(CUDA_ERROR_NO_BINARY_FOR_GPU, "no kernel image for this device"),
    TB_ERROR(CUDA_ERROR_INVALID_PTX, "the PTX could not be compiled"),
    TB_ERROR(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "the PTX is newer than the driver"),
    TB_ERROR(CUDA_ERROR_FILE_NOT_FOUND, "file not found"),
    TB_ERROR(CUDA_ERROR_INVALID_HANDLE, "invalid resource handle"),
    TB_ERROR(CUDA_ERROR_ILLEGAL_STATE, "not possible in the present state"),
    TB_ERROR(CUDA_ERROR_NOT_FOUND, "named symbol not found"),
    TB_ERROR(CUDA_ERROR_NOT_READY, "device not ready"),
    TB_ERROR(CUDA_ERROR_ILLEGAL_ADDRESS, "an illegal memory access was encountered"),
    TB_ERROR(CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned address"),
    TB_ERROR(CUDA_ERROR_LAUNCH_FAILED, "unspecified launch failure"),
    TB_ERROR(CUDA_ERROR_NOT_SUPPORTED, "operation not supported"),
    TB_ERROR(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "not permitted during a capture"),
    TB_ERROR(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "an earlier error ended the capture"),
    TB_ERROR(CUDA_ERROR_STREAM_CAPTURE_MERGE, "separate captures would be merged"),
    TB_ERROR(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, "the capture did not begin in this stream"),
    TB_ERROR(CUDA_ERROR_STREAM_CAPTURE_UNJOINED, "the capture has unjoined work"),
    TB_ERROR(CUDA_ERROR_STREAM_CAPTURE_ISOLATION, "a dependency crosses the capture's boundary"),
    TB_ERROR(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "the capture depends on the legacy stream"),
    TB_ERROR(CUDA_ERROR_CAPTURED_EVENT, "the event was last recorded in a capture"),
    TB_ERROR(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "another thread began the capture"),
    TB_ERROR(CUDA_ERROR_UNKNOWN, "unknown error"),
};
#undef TB_ERROR

CUresult lookUp(CUresult result, const char* Error::* field, const char** string) {
  *string = nullptr;
  for (const Error& error : kErrors)
    if (error.result == result)
      *string = error.*field;
  return *string ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

} // namespace

CUresult cuGetErrorName(CUresult result, const char** name) {
  return lookUp(result, &Error::name, name);
}

CUresult cuGetErrorString(CUresult result, const char** description) {
  return lookUp(result, &Error::description, description);
}
