#include "transfer/opencl/opencl_test.hpp"

#include "base/environment.hpp"
#include "base/threads.hpp"

namespace headrace::test {

void OpenClTest::SetUp() {
  // One context for all, because each may take a second to make on a GPU.
  static const auto [device, context] = [] {
    std::array<cl_platform_id, 8> platforms{};
    cl_uint count = 0;
    clGetPlatformIDs(platforms.size(), platforms.data(), &count);
    const cl_device_type type = environment("HEADRACE_REQUIRE_GPU") ? CL_DEVICE_TYPE_GPU : CL_DEVICE_TYPE_ALL;
    cl_device_id found = nullptr;
    for (cl_uint i = 0; i < count && found == nullptr; ++i) clGetDeviceIDs(platforms[i], type, 1, &found, nullptr);
    return std::pair(found, clCreateContext(nullptr, 1, &found, nullptr, nullptr, nullptr));
  }();
  ASSERT_NE(context, nullptr) << "there is no OpenCL device";
  device_ = device;
  context_ = context;
  queue_ = make_queue();
  route_.emplace("HEADRACE_ROUTE", std::get<0>(GetParam()));
}

void OpenClTest::TearDown() {
  EXPECT_CL(clFinish(queue_));
  for (cl_event event : events_) {
    if (event != nullptr) clReleaseEvent(event);
  }
  for (cl_mem buffer : buffers_) clReleaseMemObject(buffer);
  if (program_ != nullptr) clReleaseProgram(program_);
  clReleaseCommandQueue(queue_);
}

int OpenClTest::rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

cl_command_queue OpenClTest::make_queue() const {
  return clCreateCommandQueue(context_, device_, in_order() ? 0 : CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, nullptr);
}

bool OpenClTest::overtakes() {
  if (in_order()) return false;
  cl_event held = user_event();
  cl_event* const later = new_event();
  const cl_uchar zero = 0;
  EXPECT_CL(clEnqueueFillBuffer(queue_, upload(Bytes(1)), &zero, 1, 0, 1, 1, &held, nullptr));
  EXPECT_CL(clEnqueueFillBuffer(queue_, upload(Bytes(1)), &zero, 1, 0, 1, 0, nullptr, later));
  EXPECT_CL(clFlush(queue_));
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(500);
  poll_until([&] { return status_of(*later) == CL_COMPLETE || std::chrono::steady_clock::now() > deadline; });
  const bool passed = status_of(*later) == CL_COMPLETE;
  EXPECT_CL(clSetUserEventStatus(held, CL_COMPLETE));
  EXPECT_CL(clFinish(queue_));
  return passed;
}

cl_mem OpenClTest::upload(ByteView bytes, cl_mem_flags flags) {
  return buffers_.emplace_back(clCreateBuffer(context_, flags | CL_MEM_COPY_HOST_PTR, bytes.size(),
                                              const_cast<std::byte*>(bytes.data()), nullptr));
}

Bytes OpenClTest::download(cl_mem buffer) const {
  std::size_t size = 0;
  EXPECT_CL(clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof size, &size, nullptr));
  Bytes bytes(size);
  if (!in_order()) {
    EXPECT_CL(clEnqueueBarrierWithWaitList(queue_, 0, nullptr, nullptr));
  }
  EXPECT_CL(clEnqueueReadBuffer(queue_, buffer, CL_TRUE, 0, size, bytes.data(), 0, nullptr, nullptr));
  return bytes;
}

void OpenClTest::enqueue_increment(cl_mem buffer, std::size_t size, cl_event after, cl_event* event) {
  if (program_ == nullptr) {
    const char* source = "kernel void increment(global uchar* bytes) { ++bytes[get_global_id(0)]; }";
    program_ = clCreateProgramWithSource(context_, 1, &source, nullptr, nullptr);
    EXPECT_CL(clBuildProgram(program_, 0, nullptr, "", nullptr, nullptr));
  }
  cl_kernel kernel = clCreateKernel(program_, "increment", nullptr);
  EXPECT_CL(clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer));
  EXPECT_CL(clEnqueueNDRangeKernel(queue_, kernel, 1, nullptr, &size, nullptr, after != nullptr ? 1 : 0,
                                   after != nullptr ? &after : nullptr, event));
  clReleaseKernel(kernel);
}

cl_event OpenClTest::user_event() { return *new_event() = clCreateUserEvent(context_, nullptr); }

cl_int OpenClTest::status_of(cl_event event) {
  cl_int status = 0;
  EXPECT_CL(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr));
  return status;
}

cl_int OpenClTest::outcome_of(cl_event event) {
  clWaitForEvents(1, &event);
  return status_of(event);
}

}  // namespace headrace::test
