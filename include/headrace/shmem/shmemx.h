/* Headrace's extensions to OpenSHMEM: a symmetric heap on the GPU, and operations in the order of a CUDA stream. */
#ifndef HEADRACE_SHMEMX_H
#define HEADRACE_SHMEMX_H

#include "shmem.h"

/* For shmem_malloc_with_hints. The first such call puts the heap on the calling thread's current GPU, or in host memory
   where there is none. Every routine takes its addresses. */
#define SHMEMX_MALLOC_DEVICE (1L << 16)

/* A cudaStream_t, without CUDA's headers. */
typedef struct CUstream_st* shmemx_stream_t;

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* The number of the GPU that this PE uses, which the call fixes if nothing has yet; -1 where there is none. */
int shmemx_device(void);

/* Each of these returns at once. It starts when the stream's earlier work has ended, and is complete, at its target
   too, before the later work starts. Where there is no GPU, the stream is NULL and the call itself does the work.

   Each also has typed forms, such as shmemx_float_put_signal_on_stream. */
void shmemx_putmem_on_stream(void* dest, const void* source, size_t nelems, int pe, shmemx_stream_t stream);
void shmemx_getmem_on_stream(void* dest, const void* source, size_t nelems, int pe, shmemx_stream_t stream);
void shmemx_putmem_signal_on_stream(void* dest, const void* source, size_t nelems, uint64_t* sig_addr, uint64_t signal,
                                    int sig_op, int pe, shmemx_stream_t stream);

#define HEADRACE_SHMEM_DECLARE_ON_STREAM(F, N, T)                                                                     \
  void shmemx##N##_put_on_stream(T* dest, const T* source, size_t nelems, int pe, shmemx_stream_t stream);            \
  void shmemx##N##_get_on_stream(T* dest, const T* source, size_t nelems, int pe, shmemx_stream_t stream);            \
  void shmemx##N##_put_signal_on_stream(T* dest, const T* source, size_t nelems, uint64_t* sig_addr, uint64_t signal, \
                                        int sig_op, int pe, shmemx_stream_t stream);
HEADRACE_SHMEM_RMA(HEADRACE_SHMEM_DECLARE_ON_STREAM, )

/* Holds the stream's later work. For SHMEM_CMP_GE and SHMEM_CMP_GT on the device heap, the signal must stay within 2^63
   of `cmp_value`. */
void shmemx_signal_wait_until_on_stream(uint64_t* sig_addr, int cmp, uint64_t cmp_value, shmemx_stream_t stream);
/* Collective. Completes this PE's earlier calls, and holds the stream until that of every PE has come this far. */
void shmemx_barrier_all_on_stream(shmemx_stream_t stream);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
