#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

namespace headrace::device {

// The few calls that the CUDA runtime lacks. They are looked up at run time, so the library loads without a driver.
struct Driver {
  // Throws Errc::no_device where no driver is installed.
  static const Driver& get();

  decltype(&cuGetErrorString) error_string;
  decltype(&cuDevicePrimaryCtxRetain) retain_context;
  decltype(&cuCtxPushCurrent) push_context;
  decltype(&cuCtxPopCurrent) pop_context;
  decltype(&cuDeviceGetName) device_name;
  decltype(&cuPointerGetAttributes) pointer_attributes;
  decltype(&cuStreamWaitValue32) wait_value;
  decltype(&cuStreamWriteValue32) write_value;
  decltype(&cuMemGetAllocationGranularity) page_size;
  decltype(&cuMemAddressReserve) reserve_addresses;
  decltype(&cuMemAddressFree) free_addresses;
  decltype(&cuMemCreate) create_memory;
  decltype(&cuMemRelease) release_memory;
  decltype(&cuMemMap) map;
  decltype(&cuMemUnmap) unmap;
  decltype(&cuMemSetAccess) set_access;
};

// Makes a context current and then gives the thread back as it was. cudaSetDevice cannot do the second half: on a
// thread that had no context it would start one on GPU 0. A failure shows in the calls made inside the scope.
class ContextScope {
 public:
  explicit ContextScope(CUcontext context) : pushed_(Driver::get().push_context(context) == CUDA_SUCCESS) {}
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope() {
    CUcontext popped = nullptr;
    if (pushed_) Driver::get().pop_context(&popped);
  }

 private:
  bool pushed_;
};

// Clears a failure, which the next kernel launch would otherwise report again.
bool succeeded(cudaError_t status);

// `action` says what was tried, as in "copy memory".
void check(cudaError_t status, const char* action);
void check(CUresult status, const char* action);

}  // namespace headrace::device
