#pragma once

#include <cublas_v2.h>

#include "flow/kernels/kernels.hpp"

namespace headrace::flow::cuda {

// cuBLAS on one stream. Its GPU is the thread's current one in every call, the destructor included.
class Blas {
 public:
  explicit Blas(cudaStream_t stream);
  Blas(const Blas&) = delete;
  Blas& operator=(const Blas&) = delete;
  ~Blas();

  void multiply(const Multiplication& job) const;

 private:
  cublasHandle_t handle_ = nullptr;
};

}  // namespace headrace::flow::cuda
