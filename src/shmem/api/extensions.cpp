// The functions of <shmemx.h>.

#include "base/error.hpp"
#include "headrace/shmem/shmemx.h"
#include "shmem/api/transfers.hpp"
#include "shmem/api/untyped.hpp"
#include "shmem/runtime.hpp"

namespace headrace::shmem::api {
namespace {

// Null where there is no GPU, and the calling thread is the stream.
std::unique_ptr<Lane> adopt(Runtime& runtime, shmemx_stream_t stream) {
  if (runtime.gpu.number() >= 0) return runtime.gpu.accelerator().adopt_stream(stream);
  if (stream != nullptr) fail(Errc::no_device, "there is no GPU, so the stream must be NULL");
  return nullptr;
}

void put_on_stream(void* dest, const void* source, std::uint64_t bytes, std::optional<SignalArguments> signal, int pe,
                   shmemx_stream_t stream) {
  Runtime& runtime = Runtime::get();
  const auto lane = adopt(runtime, stream);
  if (!lane) {
    if (signal) {
      put_signal(SHMEM_CTX_DEFAULT, dest, source, bytes, *signal, pe, Completion::deferred);
    } else {
      put(SHMEM_CTX_DEFAULT, dest, source, bytes, pe, Completion::deferred);
    }
    return on_quiet();
  }
  runtime.segments.check_pe(pe);
  const auto then = signal ? std::optional(make_signal(runtime.segments, *signal, pe)) : std::nullopt;
  if (bytes > 0) {
    check_buffer(source);
    runtime.streams.put(*lane, runtime.segments.locate(dest, bytes, pe), runtime.gpu.classify(source), bytes, then);
  } else if (then) {
    runtime.streams.signal(*lane, *then);
  }
}

void get_on_stream(void* dest, const void* source, std::uint64_t bytes, int pe, shmemx_stream_t stream) {
  Runtime& runtime = Runtime::get();
  const auto lane = adopt(runtime, stream);
  if (!lane || bytes == 0) return get(SHMEM_CTX_DEFAULT, dest, source, bytes, pe, Completion::blocking);
  check_buffer(dest);
  runtime.streams.get(*lane, runtime.gpu.classify(dest), runtime.segments.locate_source(source, bytes, pe), bytes);
}

void wait_on_stream(std::uint64_t* word, int comparison, std::uint64_t value, shmemx_stream_t stream) {
  Runtime& runtime = Runtime::get();
  if (const auto lane = adopt(runtime, stream)) {
    runtime.streams.wait(*lane, runtime.segments.locate_word(word, sizeof value, runtime.job.pe()), comparison, value);
  } else {
    on_signal_wait_until(word, comparison, value);
  }
}

void barrier_on_stream(shmemx_stream_t stream) {
  Runtime& runtime = Runtime::get();
  const auto lane = adopt(runtime, stream);
  // This also finds out if only some PEs have a GPU.
  if (!runtime.heaps.start_device_heap())
    fail(Errc::out_of_memory, "this needs the device heap, for which there is no room");
  if (!lane) return on_barrier_all();
  on_quiet();
  runtime.streams.barrier(*lane);
}

template <class Action>
auto guarded(const char* call, const Action& action) noexcept try {
  return action();
} catch (...) {
  fail_job(call);
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define DEFINE_TRANSFERS(PUT, GET, T, E)                                                                         \
  void PUT##_on_stream(T* dest, const T* source, size_t nelems, int pe, shmemx_stream_t stream) {                \
    guarded(__func__,                                                                                            \
            [&] { put_on_stream(dest, source, size_of_array(nelems, sizeof(E)), std::nullopt, pe, stream); });   \
  }                                                                                                              \
  void PUT##_signal_on_stream(T* dest, const T* source, size_t nelems, uint64_t* sig_addr, uint64_t signal,      \
                              int sig_op, int pe, shmemx_stream_t stream) {                                      \
    const SignalArguments then{sig_addr, signal, sig_op};                                                        \
    guarded(__func__, [&] { put_on_stream(dest, source, size_of_array(nelems, sizeof(E)), then, pe, stream); }); \
  }                                                                                                              \
  void GET##_on_stream(T* dest, const T* source, size_t nelems, int pe, shmemx_stream_t stream) {                \
    guarded(__func__, [&] { get_on_stream(dest, source, size_of_array(nelems, sizeof(E)), pe, stream); });       \
  }
#define DEFINE_TYPED_TRANSFERS(F, N, T) DEFINE_TRANSFERS(shmemx##N##_put, shmemx##N##_get, T, T)
// NOLINTEND(bugprone-macro-parentheses)

#pragma GCC visibility push(default)
extern "C" {

DEFINE_TRANSFERS(shmemx_putmem, shmemx_getmem, void, char)
HEADRACE_SHMEM_RMA(DEFINE_TYPED_TRANSFERS, )

void shmemx_signal_wait_until_on_stream(uint64_t* sig_addr, int cmp, uint64_t cmp_value, shmemx_stream_t stream) {
  guarded(__func__, [&] { wait_on_stream(sig_addr, cmp, cmp_value, stream); });
}

void shmemx_barrier_all_on_stream(shmemx_stream_t stream) {
  guarded(__func__, [&] { barrier_on_stream(stream); });
}

int shmemx_device() {
  return guarded(__func__, [] { return Runtime::get().gpu.number(); });
}
}
#pragma GCC visibility pop

}  // namespace headrace::shmem::api
