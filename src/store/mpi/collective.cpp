#include <climits>
#include <cstring>
#include <numeric>
#include <optional>

#include "base/error.hpp"
#include "headrace/mpi_checkpoint.hpp"
#include "transfer/mpi/calls.hpp"

namespace headrace {
namespace {

using transfer::check_mpi;

// Only collective calls are made, so no message of the program's can be mistaken for ours.
class Ranks {
 public:
  explicit Ranks(MPI_Comm communicator) : communicator_(communicator) {
    transfer::require_running_mpi();
    transfer::require_one_group(communicator, "save over");
    check_mpi(MPI_Comm_rank(communicator, &rank_));
    check_mpi(MPI_Comm_size(communicator, &size_));
  }

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }

  template <class T>
  void broadcast(T& value, int root = 0) const {
    static_assert(std::is_trivially_copyable_v<T>);
    check_mpi(MPI_Bcast(&value, sizeof value, MPI_BYTE, root, communicator_));
  }

  void broadcast(std::string& text, int root = 0) const {
    int size = static_cast<int>(text.size());
    broadcast(size, root);
    text.resize(size);
    check_mpi(MPI_Bcast(text.data(), size, MPI_BYTE, root, communicator_));
  }

  // To rank 0.
  [[nodiscard]] std::vector<std::string> gather(const std::string& own) const {
    const std::uint64_t own_size = own.size();
    std::vector<std::uint64_t> sizes(size_);
    check_mpi(MPI_Allgather(&own_size, 1, MPI_UINT64_T, sizes.data(), 1, MPI_UINT64_T, communicator_));
    const std::uint64_t total = std::accumulate(sizes.begin(), sizes.end(), std::uint64_t{0});
    if (total > INT_MAX) fail(Errc::unsupported, "save collectively: the list of shards passes 2 GiB");
    const std::vector<int> counts(sizes.begin(), sizes.end());
    std::vector<int> starts(size_);
    std::exclusive_scan(counts.begin(), counts.end(), starts.begin(), 0);
    std::string all(rank_ == 0 ? total : 0, '\0');
    check_mpi(MPI_Gatherv(own.data(), counts[rank_], MPI_BYTE, all.data(), counts.data(), starts.data(), MPI_BYTE, 0,
                          communicator_));
    std::vector<std::string> each(rank_ == 0 ? size_ : 0);
    for (std::size_t i = 0; i < each.size(); ++i) each[i] = all.substr(starts[i], counts[i]);
    return each;
  }

  // Runs a step, and throws on every rank if it failed on any. What only rank 0 does, it does for all, so then they all
  // throw the same.
  template <class Step>
  void together(bool only_first, const Step& step) const {
    std::optional<Error> failure;
    try {
      if (!only_first || rank_ == 0) step();
    } catch (...) {
      failure = current_error();
    }
    int first = failure ? rank_ : size_;
    // The ranks that have finished leave their cores to those that have not.
    MPI_Request request = MPI_REQUEST_NULL;
    check_mpi(MPI_Iallreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, communicator_, &request));
    transfer::await(request);
    if (first == size_) return;
    Errc code = failure ? failure->code() : Errc::peer_failed;
    std::string cause = failure ? failure->what() : "";
    broadcast(code, first);
    broadcast(cause, first);
    if (failure) throw Error(*failure);
    if (only_first) throw Error(code, cause);
    fail(Errc::peer_failed, "rank {} could not save its part: {}", first, cause);
  }

 private:
  MPI_Comm communicator_;
  int rank_ = 0;
  int size_ = 0;
};

}  // namespace

CheckpointReport save_collectively(MPI_Comm communicator, const Checkpointer& checkpointer, State state,
                                   const Stream& stream, const SnapshotOptions& options) {
  const Ranks ranks(communicator);
  std::optional<JointSave> joint;
  std::string ticket;
  ranks.together(true, [&] {
    checkpointer.wait();
    ticket = joint.emplace(checkpointer.store(), ranks.size(), options).ticket();
  });
  ranks.broadcast(ticket);
  std::string result;
  ranks.together(false,
                 [&] { result = checkpointer.save_part(ticket, ranks.rank(), std::move(state.arrays), stream); });
  const std::vector<std::string> results = ranks.gather(result);
  CheckpointReport report;
  ranks.together(true, [&] { report = joint->publish(results, state.values); });

  SnapshotInfo& info = report.snapshot;
  ranks.broadcast(info.name);
  ranks.broadcast(info.kind);
  ranks.broadcast(info.time);
  for (std::uint64_t* count :
       {&info.sequence, &info.arrays, &info.bytes, &info.new_bytes, &info.stored_bytes, &report.link_bytes}) {
    ranks.broadcast(*count);
  }
  return report;
}

}  // namespace headrace
