#include "shmem/api/transfers.hpp"

#include "base/error.hpp"
#include "shmem/runtime.hpp"

namespace headrace::shmem::api {
namespace {

Local local_buffer(const Runtime& runtime, const void* buffer) {
  check_buffer(buffer);
  return runtime.gpu.classify(buffer);
}

// Inlined into each caller, where most of the layout is known.
[[gnu::always_inline]] inline void put_layout(shmem_ctx_t context, void* dest, const void* source, const Layout& layout,
                                              int rank, Completion completion) {
  Runtime& runtime = Runtime::get();
  const int pe = runtime.teams.pe_of(context, rank);
  if (layout.element == 0) return runtime.segments.check_pe(pe);
  const Target to = runtime.segments.locate(dest, layout.to_extent(), pe);
  runtime.access.put(to, local_buffer(runtime, source), layout, completion);
}

[[gnu::always_inline]] inline void get_layout(shmem_ctx_t context, void* dest, const void* source, const Layout& layout,
                                              int rank, Completion completion) {
  Runtime& runtime = Runtime::get();
  const int pe = runtime.teams.pe_of(context, rank);
  if (layout.element == 0) return runtime.segments.check_pe(pe);
  const Target from = runtime.segments.locate_source(source, layout.from_extent(), pe);
  runtime.access.get(local_buffer(runtime, dest), from, layout, completion);
}

}  // namespace

void check_buffer(const void* buffer) {
  if (buffer == nullptr) fail(Errc::invalid_argument, "the local buffer is a null pointer");
}

Signal make_signal(const Segments& segments, const SignalArguments& arguments, int pe) {
  if (arguments.operation != SHMEM_SIGNAL_SET && arguments.operation != SHMEM_SIGNAL_ADD) {
    fail(Errc::invalid_argument, "{} is neither SHMEM_SIGNAL_SET nor SHMEM_SIGNAL_ADD", arguments.operation);
  }
  return {
      segments.locate_word(arguments.word, sizeof arguments.value, pe),
      {arguments.operation == SHMEM_SIGNAL_SET ? Atomic::swap : Atomic::add, sizeof arguments.value, arguments.value}};
}

Layout make_layout(std::uint64_t count, std::uint64_t element, std::ptrdiff_t to_stride, std::ptrdiff_t from_stride) {
  if (count <= 1 || (to_stride == 1 && from_stride == 1)) return Layout::contiguous(size_of_array(count, element));
  if (std::min(to_stride, from_stride) < 1)
    fail(Errc::invalid_argument, "a stride is {}; the least is 1", std::min(to_stride, from_stride));
  if (size_of_array(count, size_of_array(std::max(to_stride, from_stride), element)) > INT64_MAX) {
    fail(Errc::invalid_argument, "{} elements at these strides are more than any memory holds", count);
  }
  return {count, element, to_stride * element, from_stride * element};
}

void put(shmem_ctx_t context, void* dest, const void* source, std::uint64_t bytes, int pe, Completion completion) {
  put_layout(context, dest, source, Layout::contiguous(bytes), pe, completion);
}

void get(shmem_ctx_t context, void* dest, const void* source, std::uint64_t bytes, int pe, Completion completion) {
  get_layout(context, dest, source, Layout::contiguous(bytes), pe, completion);
}

void put_strided(shmem_ctx_t context, void* dest, const void* source, const Layout& layout, int pe) {
  put_layout(context, dest, source, layout, pe, Completion::blocking);
}

void get_strided(shmem_ctx_t context, void* dest, const void* source, const Layout& layout, int pe) {
  get_layout(context, dest, source, layout, pe, Completion::blocking);
}

void put_signal(shmem_ctx_t context, void* dest, const void* source, std::uint64_t bytes, const SignalArguments& signal,
                int pe, Completion completion) {
  Runtime& runtime = Runtime::get();
  const Signal then = make_signal(runtime.segments, signal, runtime.teams.pe_of(context, pe));
  if (bytes == 0) return runtime.access.update(then.word, then.update);
  const Target to = runtime.segments.locate(dest, bytes, then.word.pe);
  runtime.access.put(to, local_buffer(runtime, source), Layout::contiguous(bytes), completion, &then);
}

void put_value(shmem_ctx_t context, void* dest, const void* value, std::uint64_t bytes, int pe) {
  Runtime& runtime = Runtime::get();
  runtime.access.put(runtime.segments.locate(dest, bytes, runtime.teams.pe_of(context, pe)),
                     {value, Locality::pageable}, Layout::contiguous(bytes), Completion::blocking);
}

void get_value(shmem_ctx_t context, void* value, const void* source, std::uint64_t bytes, int pe) {
  Runtime& runtime = Runtime::get();
  runtime.access.get({value, Locality::pageable},
                     runtime.segments.locate_source(source, bytes, runtime.teams.pe_of(context, pe)),
                     Layout::contiguous(bytes), Completion::blocking);
}

}  // namespace headrace::shmem::api
