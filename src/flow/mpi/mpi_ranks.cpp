#include <climits>
#include <mutex>
#include <numeric>

#include "base/error.hpp"
#include "flow/run/local_runtime.hpp"
#include "headrace/mpi.hpp"
#include "headrace/mpi_flow.hpp"
#include "transfer/mpi/calls.hpp"

namespace headrace::flow {
namespace {

using transfer::await;
using transfer::check_mpi;

Ranks::Seat seat_in(MPI_Comm communicator) {
  int rank = 0;
  int size = 0;
  check_mpi(MPI_Comm_rank(communicator, &rank));
  check_mpi(MPI_Comm_size(communicator, &size));
  return {static_cast<std::uint32_t>(rank), static_cast<std::uint32_t>(size)};
}

// All the engines of one communicator share one, and it stays open until MPI_Finalize. So dropping an engine is not
// collective, and may be left to a garbage collector.
class MpiRanks final : public Ranks {
 public:
  explicit MpiRanks(MPI_Comm communicator)
      : tiles_(Communicator::attach(communicator, Device::open("cpu"), {.ipc_bytes = 0})) {
    check_mpi(MPI_Comm_dup(communicator, &control_));
    among_all_ = seat_in(control_);
    MPI_Comm node = MPI_COMM_NULL;
    check_mpi(MPI_Comm_split_type(control_, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node));
    on_node_ = seat_in(node);
    check_mpi(MPI_Comm_free(&node));
  }

  // A rank that ends early takes part in the others' next step, to tell them so. Null if they know.
  [[nodiscard]] MPI_Request* begin_leaving() {
    const bool known = !std::exchange(gone_, "MPI has been finalized").empty();
    return known ? nullptr : &post_header({.leaving = 1});
  }

  void send(ConstSpan from, std::uint32_t to, const Stream& stream) override {
    tiles_.send_async(from, static_cast<int>(to), 0, stream).wait();
  }

  bool receive(Span into, std::uint32_t from, const Stream& stream) override {
    try {
      return tiles_.receive_async(into, static_cast<int>(from), 0, stream).wait().bytes == into.size();
    } catch (const Error& error) {
      if (error.code() != Errc::message_too_long) throw;
      return false;
    }
  }

  void raise_alarm() override {
    for (int other = 0; other < static_cast<int>(size()); ++other) {
      check_mpi(MPI_Isend(nullptr, 0, MPI_BYTE, other, 0, control_, &alarms_.emplace_back()));
    }
  }

  bool alarmed() override {
    int found = 0;
    check_mpi(MPI_Iprobe(MPI_ANY_SOURCE, 0, control_, &found, MPI_STATUS_IGNORE));
    return found != 0;
  }

 private:
  struct Header {
    std::uint64_t size = 0;
    std::uint32_t raised_alarm = 0;
    std::uint32_t leaving = 0;
  };

  MPI_Request& post_header(const Header& own) {
    headers_.assign(size(), own);
    check_mpi(MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, headers_.data(), sizeof own, MPI_BYTE, control_, &posted_));
    return posted_;
  }

  std::vector<Bytes> gather(const Bytes& own) override {
    if (!gone_.empty()) throw Error(Errc::peer_failed, gone_);
    std::vector<int> sizes;
    std::uint64_t total = 0;
    await(post_header({own.size(), alarms_.empty() ? 0U : 1U}));
    for (const Header& header : headers_) {
      const int other = static_cast<int>(sizes.size());
      if (header.leaving != 0) gone_ = fmt::format("rank {} has ended", other);
      if (header.raised_alarm != 0) check_mpi(MPI_Recv(nullptr, 0, MPI_BYTE, other, 0, control_, MPI_STATUS_IGNORE));
      sizes.push_back(static_cast<int>(header.size));
      total += header.size;
    }
    for (; !alarms_.empty(); alarms_.pop_back()) await(alarms_.back());
    if (!gone_.empty()) throw Error(Errc::peer_failed, gone_);
    if (total > INT_MAX) fail(Errc::unsupported, "the ranks' lists of kept tiles pass 2 GiB");
    std::vector<int> starts(size());
    std::exclusive_scan(sizes.begin(), sizes.end(), starts.begin(), 0);
    Bytes all(total);
    MPI_Request request = MPI_REQUEST_NULL;
    check_mpi(MPI_Iallgatherv(own.data(), sizes[rank()], MPI_BYTE, all.data(), sizes.data(), starts.data(), MPI_BYTE,
                              control_, &request));
    await(request);
    std::vector<Bytes> each(size());
    for (std::size_t other = 0; other < size(); ++other)
      each[other].assign(&all[starts[other]], &all[starts[other]] + sizes[other]);
    return each;
  }

  Communicator tiles_;
  MPI_Comm control_ = MPI_COMM_NULL;
  std::vector<Header> headers_;
  MPI_Request posted_ = MPI_REQUEST_NULL;
  std::vector<MPI_Request> alarms_;
  std::string gone_;  // Why no more steps can be taken.
};

// They are never freed, since an engine may outlive MPI.
struct Registry {
  static Registry& get() {
    static auto* const registry = new Registry;
    return *registry;
  }

  // The others may be waiting on any communicator, so all are told before any is waited for.
  void leave() noexcept {
    try {
      std::vector<MPI_Request*> posted;
      posted.reserve(all.size());
      for (MpiRanks* const each : all) posted.push_back(each->begin_leaving());
      for (MPI_Request* const request : posted) {
        if (request != nullptr) await(*request);
      }
    } catch (const Error&) {
      // MPI is ending anyway.
    }
  }

  std::mutex mutex;
  std::vector<MpiRanks*> all;
};

int make_key(MPI_Comm_delete_attr_function* on_delete) {
  int key = MPI_KEYVAL_INVALID;
  check_mpi(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, nullptr));
  return key;
}

MpiRanks& ranks_of(MPI_Comm communicator) {
  static const int key = make_key(MPI_COMM_NULL_DELETE_FN);
  MpiRanks* ranks = nullptr;
  int found = 0;
  check_mpi(MPI_Comm_get_attr(communicator, key, &ranks, &found));
  if (found != 0) return *ranks;
  ranks = new MpiRanks(communicator);
  const std::lock_guard lock(Registry::get().mutex);
  Registry::get().all.push_back(ranks);
  check_mpi(MPI_Comm_set_attr(communicator, key, ranks));
  // MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, the latest first.
  const auto on_finalize = [](MPI_Comm, int, void*, void*) {
    Registry::get().leave();
    return MPI_SUCCESS;
  };
  check_mpi(MPI_Comm_set_attr(MPI_COMM_SELF, make_key(on_finalize), nullptr));
  return *ranks;
}

}  // namespace

Engine spread_over(MPI_Comm communicator, const EngineOptions& options) {
  transfer::require_threaded_mpi();
  transfer::require_one_group(communicator, "spread over");
  return make_engine(options, std::shared_ptr<Ranks>(std::shared_ptr<void>(), &ranks_of(communicator)));
}

}  // namespace headrace::flow
