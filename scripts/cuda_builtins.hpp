#pragma once

// Declares what nvcc has built in, so that clang-tidy can read .cu files as plain C++ whichever toolkit is installed.
// Nothing is compiled with it.

#include <cuda_runtime.h>

// NOLINTBEGIN
#undef __noinline__
#define __noinline__
#define __launch_bounds__(...)

extern const uint3 threadIdx, blockIdx;
extern const dim3 blockDim, gridDim;

template <class T>
T min(T, T);
template <class T>
T max(T, T);
template <class T>
T __ldg(const T*);
template <class T>
T __ldcv(const T*);
template <class T>
T __shfl_sync(unsigned, T, int);
template <class T>
T __shfl_up_sync(unsigned, T, unsigned);
unsigned __ballot_sync(unsigned, bool);
bool __any_sync(unsigned, bool);
unsigned __byte_perm(unsigned, unsigned, unsigned);
unsigned __dp4a(unsigned, unsigned, unsigned);
unsigned __funnelshift_r(unsigned, unsigned, unsigned);
int __clz(int);
int __ffs(int);
int __popc(unsigned);
double __dadd_rn(double, double);
double __dmul_rn(double, double);
unsigned __umulhi(unsigned, unsigned);
template <class T>
T __shfl_xor_sync(unsigned, T, int);
unsigned long long atomicAdd(unsigned long long*, unsigned long long);
unsigned long long atomicOr(unsigned long long*, unsigned long long);
void __syncwarp();
unsigned atomicAdd(unsigned*, unsigned);
unsigned atomicExch(unsigned*, unsigned);
unsigned atomicInc(unsigned*, unsigned);
unsigned atomicOr(unsigned*, unsigned);
template <class T>
T atomicAdd_system(T*, T);
template <class T>
T atomicAnd_system(T*, T);
template <class T>
T atomicCAS_system(T*, T, T);
template <class T>
T atomicExch_system(T*, T);
template <class T>
T atomicOr_system(T*, T);
template <class T>
T atomicXor_system(T*, T);
void __nanosleep(unsigned);
void __syncthreads();
void __threadfence();
void __threadfence_system();
// NOLINTEND
