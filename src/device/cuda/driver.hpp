#pragma once

#include <cstdint>

#include <cuda.h>
#include <cuda_runtime_api.h>

#include "base/internal.hpp"

namespace headrace::device {

// The few calls that the CUDA runtime lacks. They are looked up at run time, so the library loads without a driver.
struct HEADRACE_INTERNAL Driver {
  // Throws Errc::no_device where no driver is installed.
  static const Driver& get();

  decltype(&cuGetErrorString) error_string;
  decltype(&cuDevicePrimaryCtxRetain) retain_context;
  decltype(&cuCtxPushCurrent) push_context;
  decltype(&cuCtxPopCurrent) pop_context;
  decltype(&cuThreadExchangeStreamCaptureMode) exchange_capture_mode;
  CUresult (*create_context)(CUcontext*, unsigned flags, CUdevice);
  decltype(&cuCtxDestroy) destroy_context;
  decltype(&cuDeviceGetAttribute) device_attribute;
  decltype(&cuDeviceGetName) device_name;
  decltype(&cuPointerGetAttributes) pointer_attributes;
  decltype(&cuStreamWaitValue32) wait_value;
  decltype(&cuStreamWriteValue32) write_value;
  decltype(&cuStreamWaitValue64) wait_value_64;
  decltype(&cuStreamWriteValue64) write_value_64;
  decltype(&cuStreamQuery) query_stream;
  decltype(&cuMemGetAllocationGranularity) page_size;
  decltype(&cuMemAddressReserve) reserve_addresses;
  decltype(&cuMemAddressFree) free_addresses;
  decltype(&cuMemCreate) create_memory;
  decltype(&cuMemRelease) release_memory;
  decltype(&cuMemMap) map;
  decltype(&cuMemUnmap) unmap;
  decltype(&cuMemSetAccess) set_access;
  decltype(&cuMemExportToShareableHandle) export_memory;
  decltype(&cuMemImportFromShareableHandle) import_memory;
  decltype(&cuMemGetAllocationPropertiesFromHandle) memory_properties;
};

// Makes a context current and then gives the thread back as it was. cudaSetDevice cannot do the second half: on a
// thread that had no context it would start one on GPU 0. A failure shows in the calls made inside the scope.
//
// While any thread of the program records a CUDA graph, CUDA by default refuses allocations and waits in all others,
// and ruins the recording. Ours concern no stream that is being recorded, so the scope allows them.
class ContextScope {
 public:
  explicit ContextScope(CUcontext context) : pushed_(Driver::get().push_context(context) == CUDA_SUCCESS) {
    Driver::get().exchange_capture_mode(&other_mode_);
  }
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope() {
    Driver::get().exchange_capture_mode(&other_mode_);
    CUcontext popped = nullptr;
    if (pushed_) Driver::get().pop_context(&popped);
  }

 private:
  bool pushed_;
  CUstreamCaptureMode other_mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

// Clears a failure, which the next kernel launch would otherwise report again.
bool succeeded(cudaError_t status);

// `action` says what was tried, as in "copy memory".
HEADRACE_INTERNAL void check(cudaError_t status, const char* action);
HEADRACE_INTERNAL void check(CUresult status, const char* action);

// Not the handle: that is reused, and cudaStreamPerThread is a different stream on each thread.
HEADRACE_INTERNAL std::uint64_t identity_of(CUcontext context, cudaStream_t stream);
HEADRACE_INTERNAL bool is_capturing(CUcontext context, cudaStream_t stream);

}  // namespace headrace::device
