#include "device/cuda/driver.hpp"

#include <dlfcn.h>

#include "base/error.hpp"

namespace headrace::device {
namespace {

template <class Function>
void look_up(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(::dlsym(library, name));
  if (function == nullptr) fail(Errc::no_device, "the NVIDIA driver is too old: it lacks {}", name);
}

}  // namespace

const Driver& Driver::get() {
  static const Driver driver = [] {
    void* library = ::dlopen("libcuda.so.1", RTLD_LAZY);
    if (library == nullptr) fail(Errc::no_device, "no NVIDIA driver is installed");
    Driver found{};
    look_up(library, "cuGetErrorString", found.error_string);
    look_up(library, "cuDevicePrimaryCtxRetain", found.retain_context);
    look_up(library, "cuCtxPushCurrent_v2", found.push_context);
    look_up(library, "cuCtxPopCurrent_v2", found.pop_context);
    look_up(library, "cuThreadExchangeStreamCaptureMode", found.exchange_capture_mode);
    look_up(library, "cuCtxCreate_v2", found.create_context);
    look_up(library, "cuCtxDestroy_v2", found.destroy_context);
    look_up(library, "cuDeviceGetAttribute", found.device_attribute);
    look_up(library, "cuDeviceGetName", found.device_name);
    look_up(library, "cuPointerGetAttributes", found.pointer_attributes);
    look_up(library, "cuStreamWaitValue32_v2", found.wait_value);
    look_up(library, "cuStreamWriteValue32_v2", found.write_value);
    look_up(library, "cuStreamWaitValue64_v2", found.wait_value_64);
    look_up(library, "cuStreamWriteValue64_v2", found.write_value_64);
    look_up(library, "cuStreamQuery", found.query_stream);
    look_up(library, "cuMemGetAllocationGranularity", found.page_size);
    look_up(library, "cuMemAddressReserve", found.reserve_addresses);
    look_up(library, "cuMemAddressFree", found.free_addresses);
    look_up(library, "cuMemCreate", found.create_memory);
    look_up(library, "cuMemRelease", found.release_memory);
    look_up(library, "cuMemMap", found.map);
    look_up(library, "cuMemUnmap", found.unmap);
    look_up(library, "cuMemSetAccess", found.set_access);
    look_up(library, "cuMemExportToShareableHandle", found.export_memory);
    look_up(library, "cuMemImportFromShareableHandle", found.import_memory);
    look_up(library, "cuMemGetAllocationPropertiesFromHandle", found.memory_properties);
    return found;
  }();
  return driver;
}

bool succeeded(cudaError_t status) {
  if (status != cudaSuccess) cudaGetLastError();
  return status == cudaSuccess;
}

void check(cudaError_t status, const char* action) {
  if (succeeded(status)) return;
  fail(status == cudaErrorMemoryAllocation ? Errc::out_of_memory : Errc::device_failure, "CUDA could not {}: {}",
       action, cudaGetErrorString(status));
}

void check(CUresult status, const char* action) {
  if (status == CUDA_SUCCESS) return;
  const char* text = nullptr;
  Driver::get().error_string(status, &text);
  fail(status == CUDA_ERROR_OUT_OF_MEMORY ? Errc::out_of_memory : Errc::device_failure, "CUDA could not {}: {}", action,
       text != nullptr ? text : "unknown error");
}

std::uint64_t identity_of(CUcontext context, cudaStream_t stream) {
  const ContextScope scope(context);
  unsigned long long identity = 0;
  check(cudaStreamGetId(stream, &identity), "identify a stream");
  return identity;
}

bool is_capturing(CUcontext context, cudaStream_t stream) {
  const ContextScope scope(context);
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  check(cudaStreamIsCapturing(stream, &status), "examine a stream");
  return status != cudaStreamCaptureStatusNone;
}

}  // namespace headrace::device
