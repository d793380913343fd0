#include "transfer/mpi/arena.hpp"

#include <algorithm>
#include <bit>
#include <vector>

#include "device/backend.hpp"

namespace headrace::transfer {
namespace {

constexpr std::uint64_t kAlignment = 256;

struct Advertisement {
  int rank;
  bool valid;
  device::SharedHandle handle;
};

std::optional<device::SharedMemory> try_to_share(const Device& device, std::uint64_t size) {
  try {
    return device.backend().allocate_shared(size);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

Arena::Arena(MPI_Comm communicator, const Device& device, std::uint64_t size) : collective_(true), size_(size) {
  MPI_Comm node = MPI_COMM_NULL;
  MPI_Comm_split_type(communicator, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  int count = 0;
  MPI_Comm_size(node, &count);
  Advertisement own{};
  MPI_Comm_rank(communicator, &own.rank);
  if (const auto shared = count > 1 && size != 0 ? try_to_share(device, size) : std::nullopt) {
    memory_ = shared->memory;
    own.valid = true;
    own.handle = shared->handle;
  }

  std::vector<Advertisement> all(count);
  MPI_Allgather(&own, sizeof own, MPI_BYTE, all.data(), sizeof own, MPI_BYTE, node);
  std::vector<int> mapped(count);
  for (int i = 0; i < count; ++i) {
    if (size == 0 || !all[i].valid || all[i].rank == own.rank) continue;
    std::shared_ptr<std::byte> view = device.backend().map_shared(all[i].handle);
    mapped[i] = view != nullptr;
    if (view) views_.emplace(all[i].rank, std::move(view));
  }
  MPI_Alltoall(MPI_IN_PLACE, 1, MPI_INT, mapped.data(), 1, MPI_INT, node);
  for (int i = 0; i < count; ++i) {
    if (mapped[i] != 0) readers_.insert(all[i].rank);
  }
  MPI_Comm_free(&node);
}

void Arena::close(MPI_Comm communicator) {
  views_.clear();
  if (collective_) MPI_Barrier(communicator);
  memory_.reset();
}

bool Arena::can_receive_from(int peer) const {
  return peer == MPI_ANY_SOURCE ? !views_.empty() : views_.contains(peer);
}

std::optional<Window> Arena::reserve(std::uint64_t id, std::uint64_t message_size) {
  // Half, so that the next message can be packed while this one is being taken.
  const std::uint64_t size = std::min(round_up(message_size, kAlignment), std::bit_floor(size_ / 2));
  std::uint64_t offset = 0;
  for (const auto& [start, reservation] : reserved_) {
    if (start - offset >= size) break;
    offset = start + reservation.size;
  }
  if (size_ - offset < size) return std::nullopt;
  reserved_.emplace(offset, Reservation{id, size});
  return Window{memory_.get() + offset, size};
}

void Arena::release(std::uint64_t id) {
  std::erase_if(reserved_, [&](const auto& each) { return each.second.id == id; });
}

}  // namespace headrace::transfer
