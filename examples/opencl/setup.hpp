#pragma once

// What any OpenCL program needs. Objects are left for the process's end to release.

#include <headrace/cl_data_transfer.h>

#include <array>
#include <stdexcept>
#include <string>

inline void check(cl_int status) {
  if (status < 0) throw std::runtime_error("OpenCL status " + std::to_string(status));
}

// A GPU if there is one, with `source` built for it.
struct OpenCl {
  explicit OpenCl(const char* source) {
    std::array<cl_platform_id, 8> platforms{};
    cl_uint count = 0;
    check(clGetPlatformIDs(platforms.size(), platforms.data(), &count));
    for (const cl_device_type type : {cl_device_type{CL_DEVICE_TYPE_GPU}, cl_device_type{CL_DEVICE_TYPE_ALL}}) {
      for (cl_uint i = 0; i < count && device == nullptr; ++i) {
        clGetDeviceIDs(platforms.at(i), type, 1, &device, nullptr);
      }
    }
    cl_int status = CL_SUCCESS;
    context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, &status);
    check(status);
    program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
    check(clBuildProgram(program, 0, nullptr, "", nullptr, nullptr));
  }

  [[nodiscard]] cl_command_queue queue() const { return clCreateCommandQueue(context, device, 0, nullptr); }

  // A copy of `contents`, if they are given.
  [[nodiscard]] cl_mem buffer(std::size_t size, void* contents = nullptr) const {
    cl_int status = CL_SUCCESS;
    cl_mem made = clCreateBuffer(context, contents != nullptr ? CL_MEM_COPY_HOST_PTR : 0, size, contents, &status);
    check(status);
    return made;
  }

  // Gives the kernel's event.
  template <class... Arguments>
  cl_event launch(cl_command_queue queue, const char* name, std::size_t items, cl_event after,
                  Arguments... arguments) const {
    cl_kernel kernel = clCreateKernel(program, name, nullptr);
    cl_uint index = 0;
    (check(clSetKernelArg(kernel, index++, sizeof(Arguments), &arguments)), ...);  // NOLINT(bugprone-sizeof-expression)
    cl_event event = nullptr;
    // Left to itself, a CPU may choose groups whose private arrays overflow its stack.
    const std::size_t group = 64;
    check(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &items, items % group == 0 ? &group : nullptr,
                                 after != nullptr ? 1 : 0, after != nullptr ? &after : nullptr, &event));
    clReleaseKernel(kernel);
    check(clFlush(queue));
    return event;
  }

  cl_device_id device = nullptr;
  cl_context context = nullptr;
  cl_program program = nullptr;
};
