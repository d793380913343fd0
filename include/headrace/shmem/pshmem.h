/* The profiling interface: every shmem_ function again as pshmem_, for a tool that replaces the first to call. */
#ifndef HEADRACE_PSHMEM_H
#define HEADRACE_PSHMEM_H

#include "shmem.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define HEADRACE_PSHMEM_DECLARE(R, NAME, OP, E, ARGUMENTS, ...) R pshmem##NAME(__VA_ARGS__);
#define HEADRACE_PSHMEM_DECLARE_BOTH(R, NAME, OP, E, ARGUMENTS, ...) \
  R pshmem##NAME(__VA_ARGS__);                                       \
  R pshmem_ctx##NAME(shmem_ctx_t ctx, __VA_ARGS__);

HEADRACE_SHMEM_WITH_CONTEXT(HEADRACE_PSHMEM_DECLARE_BOTH)
HEADRACE_SHMEM_WITHOUT_CONTEXT(HEADRACE_PSHMEM_DECLARE)
HEADRACE_SHMEM_OLD_LONG(HEADRACE_PSHMEM_DECLARE)
__attribute__((__noreturn__)) void pshmem_global_exit(int status);
void pshmem_pcontrol(int level, ...);

/* Deprecated by the specification. */
void pstart_pes(int npes);
int p_my_pe(void);
int p_num_pes(void);
void* pshmalloc(size_t size);
void* pshmemalign(size_t alignment, size_t size);
void* pshrealloc(void* ptr, size_t size);
void pshfree(void* ptr);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
