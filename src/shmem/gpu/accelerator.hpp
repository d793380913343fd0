#pragma once

#include <memory>

#include "shmem/backoff.hpp"
#include "shmem/memory/mapping.hpp"
#include "shmem/operations.hpp"
#include "shmem/reduction.hpp"

// What the library needs of a GPU.
namespace headrace::shmem {

// Commands that run in order. Their memory is the device's, or pinned.
class Lane {
 public:
  enum class Until { equal, at_least, any_bit };

  virtual ~Lane() = default;

  virtual void copy(std::byte* to, const std::byte* from, const Layout& layout) = 0;
  // Needs no kernel, so it does not wait for its turn on a GPU that another process keeps busy.
  virtual void store(void* word, std::uint64_t value, std::uint64_t width) = 0;
  // `fetched` is pinned, or null.
  virtual void update(void* word, const Atomic& atomic, std::uint64_t* fetched) = 0;
  virtual void combine(const Combination& combination) = 0;
  // Holds later commands. `at_least` takes the sign of the difference.
  virtual void await(const std::uint64_t* word, Until until, std::uint64_t value) = 0;
  // Whether every command has ended. Throws if one failed.
  virtual bool idle() = 0;

  // The same for every handle of one stream, and never that of another.
  [[nodiscard]] virtual std::uint64_t identity() const = 0;
  // Whether commands are being recorded to be run later, perhaps many times.
  [[nodiscard]] virtual bool capturing() const = 0;

  void finish() {
    for (Backoff backoff; !idle();) backoff.pause();
  }

  // The atomic by the cheapest command that does it. The low bytes of `*fetched` take a narrow word.
  void apply(void* word, const Atomic& atomic, std::uint64_t* fetched) {
    if (atomic.kind == Atomic::swap && fetched == nullptr) return store(word, atomic.operand, atomic.width);
    if (atomic.kind != Atomic::fetch) return update(word, atomic, fetched);
    *fetched = 0;
    copy(reinterpret_cast<std::byte*>(fetched), static_cast<std::byte*>(word), Layout::contiguous(atomic.width));
  }
};

// In whose context work runs. Any call of the program's, such as cudaFree, can hold up all others in its context until
// its streams have drained. So whatever a stream may be waiting for runs in the proxy's, which starts when first
// needed.
enum class Owner { program, proxy };

class Accelerator {
 public:
  struct Heap {
    Mapping memory;
    PosixFile handle;  // For neighbours to map.
  };

  virtual ~Accelerator() = default;

  // Starts nothing, and is quick while the program has not used a GPU.
  [[nodiscard]] virtual Locality locality_of(const void* address) const = 0;
  // Chooses the calling thread's GPU and gives its number, or -1 where there is none. What follows needs one.
  virtual int start() = 0;

  virtual Heap make_heap(std::uint64_t size) = 0;
  virtual Mapping map_heap(const PosixFile& handle, std::uint64_t size) = 0;
  // The same memory, pinned while the result lives.
  virtual Mapping pin(Mapping memory, std::uint64_t size, Owner owner) = 0;

  virtual std::unique_ptr<Lane> make_lane(Owner owner) = 0;
  virtual std::unique_ptr<Lane> adopt_stream(void* stream) = 0;
  // Waits for all that the program has queued.
  virtual void synchronize() = 0;

  // Between these, the calling thread's own CUDA calls go to the proxy's context. One thread at a time.
  virtual void enter_proxy() = 0;
  virtual void leave_proxy() = 0;
};

// Null where there is no driver, or in a build without CUDA.
std::unique_ptr<Accelerator> find_accelerator();

}  // namespace headrace::shmem
