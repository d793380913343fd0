#include "shmem/api/collectives.hpp"
#include "shmem/api/untyped.hpp"
#include "shmem/runtime.hpp"
#include "shmem/watch.hpp"

namespace headrace::shmem::api {

void on_quiet() { Runtime::get().access.quiet(); }

void on_ctx_quiet(shmem_ctx_t ctx) {
  Runtime& runtime = Runtime::get();
  if (ctx == SHMEM_CTX_INVALID) return;
  std::ignore = runtime.teams.team_of(ctx);
  runtime.access.quiet();
}

// The paths to one PE keep no order among themselves, so ordering takes completion.
void on_fence() { on_quiet(); }
void on_ctx_fence(shmem_ctx_t ctx) { on_ctx_quiet(ctx); }

int on_team_sync(shmem_team_t team) {
  group_of(team).sync();
  return 0;
}

void on_sync_all() { on_team_sync(SHMEM_TEAM_WORLD); }
void on_sync(int start, int log_stride, int size, long* words) { group_of(start, log_stride, size, words).sync(); }

void on_barrier_all() {
  on_quiet();
  on_sync_all();
}

void on_barrier(int start, int log_stride, int size, long* words) {
  on_quiet();
  on_sync(start, log_stride, size, words);
}

uint64_t on_signal_wait_until(uint64_t* sig_addr, int cmp, uint64_t cmp_value) {
  Runtime& runtime = Runtime::get();
  const Target word = runtime.segments.locate_word(sig_addr, sizeof cmp_value, runtime.job.pe());
  return wait_for_word(runtime.access, word, {cmp, sizeof cmp_value, false}, cmp_value);
}

}  // namespace headrace::shmem::api
