#pragma once

#include "shmem/api/call.hpp"

namespace headrace::shmem::api {

// The operations without an element type take the program's arguments alone.
#define HEADRACE_SHMEM_DECLARE_OPERATION(R, NAME, OP, E, ARGUMENTS, ...) R on##OP(__VA_ARGS__);
HEADRACE_SHMEM_UNTYPED(HEADRACE_SHMEM_DECLARE_OPERATION)  // NOLINT(modernize-redundant-void-arg): the tables are C.
void on_barrier(int start, int log_stride, int size, long* words);
void on_sync(int start, int log_stride, int size, long* words);
[[noreturn]] void on_global_exit(int status);

// Caches are coherent on every machine that Headrace runs on.
inline void on_clear_cache_inv() {}
inline void on_set_cache_inv() {}
inline void on_udcflush() {}
inline void on_clear_cache_line_inv(void* /*address*/) {}
inline void on_set_cache_line_inv(void* /*address*/) {}
inline void on_udcflush_line(void* /*address*/) {}

}  // namespace headrace::shmem::api
