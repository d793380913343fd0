#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

#include "shmem/access.hpp"

namespace headrace::shmem {

// A thread that does, in a stream's order, what the stream cannot do itself. The two signal each other through words of
// pinned memory, and every copy is queued on the stream beforehand. So the courier makes no CUDA call in the program's
// context, where a cudaFree that waits for the stream would hold it up for good.
class Courier {
  struct Track;

 public:
  // True when it is done; otherwise it is called again.
  using Step = std::function<bool()>;
  // Fills or empties a pinned buffer that holds the piece with this index.
  using Carry = std::function<void(std::uint64_t index, Local buffer)>;

  // Queues on one stream. Each call holds the stream's later work until it has ended.
  class Booking {
   public:
    Booking(Courier& courier, Lane& stream);
    Booking(const Booking&) = delete;
    Booking& operator=(const Booking&) = delete;
    ~Booking();

    void run(Step step);
    void take_out(const std::byte* device_memory, std::uint64_t bytes, const Carry& carry);
    void bring_in(std::byte* device_memory, std::uint64_t bytes, const Carry& carry);

   private:
    // Gives the number by which the stream awaits the step, which starts once the stream has reached `mark`.
    std::uint64_t order(std::uint64_t mark, Step step);
    std::uint64_t order_piece(std::uint64_t mark, std::uint64_t index, const Carry& carry);
    // The stream then tells that it has come this far.
    std::uint64_t set_mark();
    void await(std::uint64_t order);

    Courier& courier_;
    Lane& stream_;
    Track& track_;
    const std::lock_guard<std::mutex> one_thread_;
  };

  explicit Courier(Access& access);
  // The streams have drained.
  ~Courier();

 private:
  struct Order {
    std::uint64_t mark;
    Step step;
  };

  // Each stream that has work pending has its own, so that a stream which waits holds up no other.
  struct Track {
    [[nodiscard]] Local buffer(std::uint64_t index) const;
    [[nodiscard]] std::uint64_t* reached() const;  // The last mark; the stream writes it.
    [[nodiscard]] std::uint64_t* served() const;   // The last order; the courier writes it.

    Mapping pinned;
    std::mutex booking;
    std::uint64_t stream = 0;
    int bookings = 0;
    std::uint64_t marks = 0;
    std::uint64_t ordered = 0;
    std::deque<Order> orders;
  };

  Track& claim(const Lane& stream);
  // False if no order ended.
  bool serve_tracks();
  void run();

  Access& access_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::list<Track> tracks_;
  std::uint64_t pending_ = 0;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace headrace::shmem
