#include "flow/kernels/cuda/blas.hpp"

#include "flow/kernels/library.hpp"

namespace headrace::flow::cuda {
namespace {

// The header overloads this name.
using BatchedProduct = cublasStatus_t (*)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                                          const void*, const void*, cudaDataType, int, long long, const void*,
                                          cudaDataType, int, long long, const void*, void*, cudaDataType, int,
                                          long long, int, cublasComputeType_t, cublasGemmAlgo_t);

struct Routines {
  static const Routines& get() {
    static const std::string name = fmt::format("libcublas.so.{}", CUBLAS_VER_MAJOR);
    static const Routines routines{
        Library({name, HEADRACE_CUDA_LIBRARIES "/" + name}, "install cuBLAS, or add its folder to LD_LIBRARY_PATH")};
    return routines;
  }

  Library library;
  decltype(&cublasCreate_v2) create = library.find<decltype(create)>("cublasCreate_v2");
  decltype(&cublasDestroy_v2) destroy = library.find<decltype(destroy)>("cublasDestroy_v2");
  decltype(&cublasSetStream_v2) set_stream = library.find<decltype(set_stream)>("cublasSetStream_v2");
  decltype(&cublasGetStatusString) status_string = library.find<decltype(status_string)>("cublasGetStatusString");
  decltype(&cublasSgemv_v2) single_gemv = library.find<decltype(single_gemv)>("cublasSgemv_v2");
  decltype(&cublasDgemv_v2) double_gemv = library.find<decltype(double_gemv)>("cublasDgemv_v2");
  BatchedProduct gemm = library.find<BatchedProduct>("cublasGemmStridedBatchedEx");
};

void check(cublasStatus_t status, const char* action) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  fail(status == CUBLAS_STATUS_ALLOC_FAILED ? Errc::out_of_memory : Errc::device_failure, "cuBLAS could not {}: {}",
       action, Routines::get().status_string(status));
}

cublasOperation_t form(bool transposed) { return transposed ? CUBLAS_OP_T : CUBLAS_OP_N; }

// cuBLAS is column-major, so it sees each matrix transposed, and is asked for right x left.
template <class T, class Gemv>
cublasStatus_t multiply_as(cublasHandle_t handle, const Multiplication& job, cudaDataType input, Gemv gemv) {
  const T one = 1;
  const T kept = job.accumulate ? 1 : 0;
  const int rows = job.rows;
  const int columns = job.columns;
  const int depth = job.depth;
  if ((rows == 1 || columns == 1) && job.batches == 1 && size_of(job.type) == sizeof(T)) {
    const int length = rows * columns;
    const bool across = columns == 1 ? !job.left.transposed : job.right.transposed;
    const auto* const matrix = static_cast<const T*>(columns == 1 ? job.left.data : job.right.data);
    const auto* const vector = static_cast<const T*>(columns == 1 ? job.right.data : job.left.data);
    return gemv(handle, form(across), across ? depth : length, across ? length : depth, &one, matrix,
                across ? depth : length, vector, 1, &kept, static_cast<T*>(job.output), 1);
  }
  return Routines::get().gemm(handle, form(job.right.transposed), form(job.left.transposed), columns, rows, depth, &one,
                              job.right.data, input, job.right.transposed ? depth : columns, job.right.batch_stride,
                              job.left.data, input, job.left.transposed ? rows : depth, job.left.batch_stride, &kept,
                              job.output, sizeof(T) == 4 ? CUDA_R_32F : CUDA_R_64F, columns,
                              std::int64_t{rows} * columns, job.batches,
                              sizeof(T) == 4 ? CUBLAS_COMPUTE_32F : CUBLAS_COMPUTE_64F, CUBLAS_GEMM_DEFAULT);
}

}  // namespace

Blas::Blas(cudaStream_t stream) {
  check(Routines::get().create(&handle_), "start");
  check(Routines::get().set_stream(handle_, stream), "start");
}

Blas::~Blas() { Routines::get().destroy(handle_); }

void Blas::multiply(const Multiplication& job) const {
  const cudaDataType single = job.type == DType::float32   ? CUDA_R_32F
                              : job.type == DType::float16 ? CUDA_R_16F
                                                           : CUDA_R_16BF;
  check(job.type == DType::float64 ? multiply_as<double>(handle_, job, CUDA_R_64F, Routines::get().double_gemv)
                                   : multiply_as<float>(handle_, job, single, Routines::get().single_gemv),
        "multiply");
}

}  // namespace headrace::flow::cuda
