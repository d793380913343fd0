#include "shmem/api/atomics.hpp"

#include "shmem/api/transfers.hpp"
#include "shmem/api/untyped.hpp"
#include "shmem/locks.hpp"
#include "shmem/runtime.hpp"

namespace headrace::shmem::api {
namespace {

Target locate(const Runtime& runtime, shmem_ctx_t context, const void* word, const Atomic& atomic, int pe) {
  return runtime.segments.locate_word(word, atomic.width, runtime.teams.pe_of(context, pe));
}

}  // namespace

void update(shmem_ctx_t context, void* word, const Atomic& atomic, int pe) {
  Runtime& runtime = Runtime::get();
  runtime.access.update(locate(runtime, context, word, atomic, pe), atomic);
}

std::uint64_t fetch(shmem_ctx_t context, const void* word, const Atomic& atomic, int pe) {
  Runtime& runtime = Runtime::get();
  return runtime.access.fetch(locate(runtime, context, word, atomic, pe), atomic);
}

void fetch_later(shmem_ctx_t context, void* into, const void* word, const Atomic& atomic, int pe) {
  Runtime& runtime = Runtime::get();
  check_buffer(into);
  runtime.access.fetch_later(runtime.gpu.classify(into), locate(runtime, context, word, atomic, pe), atomic);
}

uint64_t on_signal_fetch(const uint64_t* sig_addr) { return fetch(SHMEM_CTX_DEFAULT, sig_addr, {}, Runtime::pe()); }

void on_set_lock(long* lock) { Lock(Runtime::get().access, lock).set(); }
int on_test_lock(long* lock) { return Lock(Runtime::get().access, lock).try_set() ? 0 : 1; }
void on_clear_lock(long* lock) { Lock(Runtime::get().access, lock).clear(); }

}  // namespace headrace::shmem::api
