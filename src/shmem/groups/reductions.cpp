#include <mutex>

#include "shmem/groups/collectives.hpp"

namespace headrace::shmem {
namespace {

using Side = Group::Side;

// Up to here the number of steps decides the time, and from here the bytes that each member moves.
constexpr std::uint64_t kMostBytesInTree = 32 * kKiB;

void combine_on_host(const Combination& combination) {
  if (combination.reduction.suits_gpu()) return combination.run(0, 1);
  combination.apply<long double>(0, 1);
}

// Each member takes in its children's partial results, which wait in their `dest`.
void reduce_by_tree(const Group& group, const Target& dest, const Target& source, std::uint64_t count,
                    const Reduction& reduction) {
  Access& access = group.access();
  const Layout all = Layout::contiguous(count * reduction.bytes);
  std::vector<std::byte> buffers(2 * all.bytes());
  const Local result(buffers.data(), Locality::pageable);
  const Local operand = result.after(all.bytes());
  access.get(result, source, all, Completion::blocking);
  int round = 0;
  for (; (std::int64_t{1} << round) < group.size() && (group.rank() >> round & 1) == 0; ++round) {
    if (group.rank() + (1 << round) >= group.size()) continue;
    group.hear(Side::after, round);
    access.get(operand, access.segments().at(dest.place, group.pe(group.partner(Side::after, round))), all,
               Completion::blocking);
    combine_on_host({reduction, result.address, operand.address, count});
  }
  access.put(dest, result, all, Completion::blocking);
  access.gpu().finish();
  if (group.rank() != 0) group.tell(Side::before, round);
  pass_down(group, dest.place, result, all.bytes(), 0, false);
}

// Two buffers for the pieces of a slice: on the GPU if the numbers are, so that they never cross its link.
class Scratch {
 public:
  Scratch(const Segments& segments, bool on_gpu, std::uint64_t bytes) : first_(nullptr, Locality::device) {
    if (on_gpu) {
      static std::mutex one_for_all_teams;
      lock_ = std::unique_lock(one_for_all_teams);
      first_.address = device_control(segments)->scratch[0].data();
      bytes_ = kScratchBytes;
    } else {
      bytes_ = std::min(bytes, 256 * kKiB);
      memory_.resize(2 * bytes_);
      first_ = {memory_.data(), Locality::pageable};
    }
  }

  [[nodiscard]] Local result() const { return first_; }
  [[nodiscard]] Local operand() const { return first_.after(bytes_); }
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

 private:
  std::unique_lock<std::mutex> lock_;
  std::vector<std::byte> memory_;
  Local first_;
  std::uint64_t bytes_ = 0;
};

// Only this member touches this slice of any member's arrays, so `dest` may be `source`.
void reduce_slice(const Group& group, Place dest, const std::byte* source, std::uint64_t start, std::uint64_t end,
                  const Reduction& reduction) {
  Access& access = group.access();
  const Segments& segments = access.segments();
  const bool on_gpu = reduction.suits_gpu() && access.gpu().classify(source).on_device();
  const Scratch scratch(segments, on_gpu, end - start);
  for (; start < end; start += scratch.bytes()) {
    const Layout piece = Layout::contiguous(std::min(scratch.bytes(), end - start));
    const Combination step{reduction, scratch.result().address, scratch.operand().address,
                           piece.bytes() / reduction.bytes};
    for (int rank = 0; rank < group.size(); ++rank) {
      access.get(rank == 0 ? scratch.result() : scratch.operand(),
                 segments.locate_source(source + start, piece.bytes(), group.pe(rank)), piece, Completion::blocking);
      if (rank == 0) continue;
      if (on_gpu) {
        access.gpu().copier().combine(step);
        access.gpu().finish();
      } else {
        combine_on_host(step);
      }
    }
    for (int turn = 1; turn <= group.size(); ++turn) {
      const Target to = segments.at(dest, group.pe((group.rank() + turn) % group.size())).after(start);
      access.put(to, scratch.result(), piece, Completion::deferred);
    }
    access.quiet();
  }
}

}  // namespace

void reduce(const Group& group, void* dest, const void* source, std::uint64_t count, const Reduction& reduction) {
  if (count == 0) return;
  const Segments& segments = group.access().segments();
  const std::uint64_t bytes = size_of_array(count, reduction.bytes);
  const Target to = segments.locate(dest, bytes, segments.pe());
  const Target from = segments.locate_source(source, bytes, segments.pe());
  if (bytes <= kMostBytesInTree) return reduce_by_tree(group, to, from, count, reduction);
  const auto edge = [&](std::uint64_t rank) {
    return std::min(count, divide_up(count, group.size()) * rank) * reduction.bytes;
  };
  group.sync();
  reduce_slice(group, to.place, from.here.address, edge(group.rank()), edge(group.rank() + 1), reduction);
  group.sync();
}

}  // namespace headrace::shmem
