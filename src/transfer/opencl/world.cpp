#include "transfer/opencl/world.hpp"

#include <algorithm>
#include <array>
#include <random>

#include "base/error.hpp"
#include "transfer/mpi/calls.hpp"

namespace headrace::transfer::opencl {
namespace {

// An attribute of each communicator.
struct Context {
  std::uint64_t id;
  std::uint64_t duplicates = 0;
};

// Set once, inside MPI_Init. MPI_Finalize closes and frees the channel.
Channel* channel = nullptr;
int context_key = MPI_KEYVAL_INVALID;
MPI_Datatype datatype = MPI_DATATYPE_NULL;

// Every rank duplicates a communicator in the same order, so all derive the same id without a word between them.
int copy_context(MPI_Comm /*parent*/, int /*key*/, void* /*extra*/, void* value, void* copy, int* copied) {
  Context& parent = *static_cast<Context*>(value);
  std::mt19937_64 mix(parent.id + ++parent.duplicates);
  *static_cast<void**>(copy) = new Context{mix()};
  *copied = 1;
  return MPI_SUCCESS;
}

int delete_context(MPI_Comm /*communicator*/, int /*key*/, void* value, void* /*extra*/) {
  delete static_cast<Context*>(value);
  return MPI_SUCCESS;
}

bool is_between_groups(MPI_Comm communicator) {
  int between = 0;
  MPI_Comm_test_inter(communicator, &between);
  return between != 0;
}

int rank_in_world(MPI_Comm communicator, int rank) {
  if (communicator == MPI_COMM_WORLD) return rank;
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Group world = MPI_GROUP_NULL;
  (is_between_groups(communicator) ? MPI_Comm_remote_group : MPI_Comm_group)(communicator, &group);
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  int translated = MPI_UNDEFINED;
  MPI_Group_translate_ranks(group, 1, &rank, world, &translated);
  MPI_Group_free(&group);
  MPI_Group_free(&world);
  if (translated == MPI_UNDEFINED) fail(Errc::unsupported, "rank {} lies outside MPI_COMM_WORLD", rank);
  return translated;
}

}  // namespace

void open_world() {
  channel = Channel::open(MPI_COMM_WORLD).get();
  MPI_Type_contiguous(1, MPI_BYTE, &datatype);
  MPI_Type_commit(&datatype);
  MPI_Type_set_name(datatype, "MPI_CL_MEM");
  MPI_Comm_create_keyval(copy_context, delete_context, &context_key, nullptr);
  give_context(MPI_COMM_WORLD);
  give_context(MPI_COMM_SELF);
}

void give_context(MPI_Comm communicator) {
  if (channel == nullptr || communicator == MPI_COMM_NULL) return;
  std::random_device random;
  std::uint64_t id = std::uint64_t{random()} << 32 | random();
  // Between groups, each learns the other's sum, and then its own.
  std::array<std::uint64_t, 2> sums{};
  MPI_Allreduce(&id, &sums[0], 1, MPI_UINT64_T, MPI_BXOR, communicator);
  if (is_between_groups(communicator)) MPI_Allreduce(&sums[0], &sums[1], 1, MPI_UINT64_T, MPI_MAX, communicator);
  MPI_Comm_set_attr(communicator, context_key, new Context{sums[0] ^ sums[1]});
}

MPI_Datatype memory_datatype() { return datatype; }

Channel& world_channel() {
  require_threaded_mpi();
  if (channel == nullptr) {
    fail(Errc::unsupported, "MPI was started without headrace-cl seeing it: link headrace-cl before the MPI library");
  }
  return *channel;
}

Address address_in(MPI_Comm communicator, Operation operation, int rank, int tag) {
  world_channel();
  if (communicator == MPI_COMM_NULL) fail(Errc::invalid_argument, "{} on MPI_COMM_NULL", to_string(operation));
  Context* context = nullptr;
  int found = 0;
  MPI_Comm_get_attr(communicator, context_key, static_cast<void*>(&context), &found);
  if (found == 0) {
    fail(Errc::unsupported, "{}: the communicator was made by a call that headrace-cl does not see",
         to_string(operation));
  }
  int size = 0;
  (is_between_groups(communicator) ? MPI_Comm_remote_size : MPI_Comm_size)(communicator, &size);
  check_address(operation, rank, tag, size);
  Address address{.context = context->id, .rank = rank, .tag = tag, .peer = rank};
  MPI_Comm_rank(communicator, &address.own_rank);
  if (rank != MPI_PROC_NULL && rank != MPI_ANY_SOURCE) address.peer = rank_in_world(communicator, rank);
  return address;
}

}  // namespace headrace::transfer::opencl
