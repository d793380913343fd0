// Every function of <shmem.h> and <pshmem.h>, from their tables. Whatever an operation throws ends the job here, under
// the name by which the program called it.

// C++ programs have overloads in place of some of these functions.
#define HEADRACE_SHMEM_NO_OVERLOADS

#include "headrace/shmem/pshmem.h"
#include "shmem/api/atomics.hpp"
#include "shmem/api/collectives.hpp"
#include "shmem/api/transfers.hpp"
#include "shmem/api/untyped.hpp"
#include "shmem/api/waits.hpp"

namespace api = headrace::shmem::api;
using headrace::shmem::fail_job;

// NOLINTBEGIN(bugprone-macro-parentheses, bugprone-reserved-identifier, modernize-*): the tables are C.
#define DEFINE(R, NAME, OPERATION, ...)                          \
  R p##NAME(__VA_ARGS__) try { return OPERATION; } catch (...) { \
    fail_job(#NAME);                                             \
  }                                                              \
  [[gnu::weak, gnu::alias("p" #NAME)]] R NAME(__VA_ARGS__);
#define DEFINE_UNTYPED(R, NAME, OP, E, ARGUMENTS, ...) DEFINE(R, shmem##NAME, api::on##OP ARGUMENTS, __VA_ARGS__)
#define DEFINE_TYPED(R, NAME, OP, E, ARGUMENTS, ...) \
  DEFINE(R, shmem##NAME, api::on##OP(api::Call<E>{SHMEM_CTX_DEFAULT}, HEADRACE_SHMEM_UNPACK ARGUMENTS), __VA_ARGS__)
#define DEFINE_BOTH(R, NAME, OP, E, ARGUMENTS, ...)                                                            \
  DEFINE_TYPED(R, NAME, OP, E, ARGUMENTS, __VA_ARGS__)                                                         \
  DEFINE(R, shmem_ctx##NAME, api::on##OP(api::Call<E>{ctx}, HEADRACE_SHMEM_UNPACK ARGUMENTS), shmem_ctx_t ctx, \
         __VA_ARGS__)

#pragma GCC visibility push(default)
extern "C" {

HEADRACE_SHMEM_UNTYPED(DEFINE_UNTYPED)
HEADRACE_SHMEM_OLD_UNTYPED(DEFINE_UNTYPED)
HEADRACE_SHMEM_WITH_CONTEXT(DEFINE_BOTH)
HEADRACE_SHMEM_TYPED(DEFINE_TYPED)
HEADRACE_SHMEM_OLD_LONG(DEFINE_TYPED)

void pshmem_global_exit(int status) try { api::on_global_exit(status); } catch (...) {
  fail_job("shmem_global_exit");
}
[[gnu::weak, gnu::alias("pshmem_global_exit")]] void shmem_global_exit(int status);

// It is there for a profiler to replace.
void pshmem_pcontrol(int /*level*/, ...) {}
[[gnu::weak, gnu::alias("pshmem_pcontrol")]] void shmem_pcontrol(int level, ...);

DEFINE(void, start_pes, api::on_init(), int /*npes*/)
DEFINE(int, _my_pe, api::on_my_pe(), void)
DEFINE(int, _num_pes, api::on_n_pes(), void)
DEFINE(void*, shmalloc, api::on_malloc(size), size_t size)
DEFINE(void*, shmemalign, api::on_align(alignment, size), size_t alignment, size_t size)
DEFINE(void*, shrealloc, api::on_realloc(ptr, size), void* ptr, size_t size)
DEFINE(void, shfree, api::on_free(ptr), void* ptr)
}
#pragma GCC visibility pop
// NOLINTEND(bugprone-macro-parentheses, bugprone-reserved-identifier, modernize-*)
