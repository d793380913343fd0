#include "transfer/mpi/channel.hpp"

#include <sys/prctl.h>

#include <utility>

#include "base/error.hpp"
#include "base/threads.hpp"
#include "transfer/streams/dispatcher.hpp"

namespace headrace::transfer {

using namespace std::chrono_literals;

void check_address(Operation operation, int rank, int tag, int size) {
  const bool receive = operation == Operation::receive;
  const char* const action = receive ? "receive from" : "send to";
  if ((rank < 0 || rank >= size) && rank != MPI_PROC_NULL && !(receive && rank == MPI_ANY_SOURCE)) {
    fail(Errc::invalid_argument, "{} rank {}: the communicator has ranks 0 to {}", action, rank, size - 1);
  }
  if (tag < 0 && !(receive && tag == MPI_ANY_TAG)) {
    fail(Errc::invalid_argument, "{} rank {} with tag {}: a tag cannot be negative", action, rank, tag);
  }
}

std::shared_ptr<Channel> Channel::open(MPI_Comm parent, const Device* device, std::uint64_t ipc_bytes) {
  std::shared_ptr<Channel> channel(new Channel(parent));
  if (device != nullptr) channel->arena_ = Arena(channel->link_.communicator(), *device, ipc_bytes);
  // MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, the latest first, while MPI still works.
  const auto on_delete = [](MPI_Comm, int, void* value, void*) {
    const std::unique_ptr<std::shared_ptr<Channel>> kept(static_cast<std::shared_ptr<Channel>*>(value));
    (*kept)->stop();
    (*kept)->release();
    return MPI_SUCCESS;
  };
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &channel->key_, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, channel->key_, new std::shared_ptr<Channel>(channel));
  return channel;
}

void Channel::close() {
  if (released_) return;
  stop();
  // Releasing is collective, and a rank that has abandoned the channel comes to it only in MPI_Finalize.
  if (any_abandoned_ != 0) return;
  release();
  MPI_Comm_delete_attr(MPI_COMM_SELF, key_);
  MPI_Comm_free_keyval(&key_);
}

void Channel::abandon() {
  const std::lock_guard lock(mutex_);
  closing_ = abandoned_ = true;
  if (!stopped_ && !thread_.joinable()) thread_ = std::thread([this] { run_on_own_thread(); });
  wake_.notify_one();
}

void Channel::stop() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
    wake_.notify_one();
  }
  // A channel that was never used may belong to an MPI that allows no second thread.
  if (!thread_.joinable()) return run();
  poll_until([&] {
    for (const auto& watched : watched_) {
      if (const auto dispatcher = watched.lock()) dispatcher->spread_failure();
    }
    return stopped_.load();
  });
  thread_.join();
}

void Channel::release() {
  if (std::exchange(released_, true)) return;
  arena_.close(link_.communicator());
  link_.close();
}

void Channel::watch(Dispatcher& dispatcher) {
  const std::lock_guard lock(mutex_);
  const std::weak_ptr<Dispatcher> added = dispatcher.weak_from_this();
  std::erase_if(watched_, [&](const auto& old) {
    return old.expired() || !(old.owner_before(added) || added.owner_before(old));
  });
  watched_.push_back(added);
}

void Channel::submit(Errand errand) {
  const std::lock_guard lock(mutex_);
  if (closing_) fail(Errc::unsupported, "MPI is being finalized");
  if (!thread_.joinable()) thread_ = std::thread([this] { run_on_own_thread(); });
  submitted_.push_back(std::move(errand));
  wake_.notify_one();
}

void Channel::run_on_own_thread() {
  // The default would add 50 microseconds to every short sleep.
  ::prctl(PR_SET_TIMERSLACK, 1000);
  run();
}

void Channel::run() {
  has_core_to_spare_ = usable_cores() > 1;
  auto last_stirred = std::chrono::steady_clock::now();
  while (stage_ != Stage::closed) {
    admit();
    board_.poll();
    step_commands();
    step_closing();
    const auto now = std::chrono::steady_clock::now();
    if (board_.stirred()) last_stirred = now;
    rest(now - last_stirred);
  }
  stopped_ = true;
}

void Channel::admit() {
  std::unique_lock lock(mutex_);
  std::vector<Errand> errands = std::exchange(submitted_, {});
  const bool closing = closing_;
  lock.unlock();
  for (Errand& errand : errands) {
    auto command = std::make_unique<Command>(board_, std::move(errand));
    const void* const queue = command->queue();
    queue != nullptr ? queued_[queue].push_back(std::move(command)) : unordered_.push_back(std::move(command));
    board_.stir();
  }
  if (closing && stage_ == Stage::open) {
    board_.stop_receiving();
    board_.stir();
    stage_ = Stage::draining;
  }
}

void Channel::step_commands() {
  for (auto each = queued_.begin(); each != queued_.end();) {
    auto& commands = each->second;
    while (!commands.empty() && commands.front()->step(abandoned_)) commands.pop_front();
    each = commands.empty() ? queued_.erase(each) : std::next(each);
  }
  unordered_.remove_if([&](const auto& command) { return command->step(abandoned_); });
}

bool Channel::idle() const { return queued_.empty() && unordered_.empty() && link_.flushed() && arena_.idle(); }

void Channel::step_closing() {
  if (stage_ == Stage::open) return;
  if ((stage_ == Stage::draining || stage_ == Stage::flushing) && idle()) {
    any_abandoned_ = abandoned_ ? 1 : 0;
    MPI_Iallreduce(MPI_IN_PLACE, &any_abandoned_, 1, MPI_INT, MPI_LOR, link_.communicator(), &barrier_);
    stage_ = stage_ == Stage::draining ? Stage::first_barrier : Stage::second_barrier;
  }
  if (stage_ != Stage::first_barrier && stage_ != Stage::second_barrier) return;
  int passed = 0;
  MPI_Test(&barrier_, &passed, MPI_STATUS_IGNORE);
  if (passed == 0) return;
  link_.catch_up();
  board_.poll();

  board_.stir();
  stage_ = stage_ == Stage::first_barrier ? Stage::flushing : Stage::closed;
}

void Channel::rest(std::chrono::steady_clock::duration quiet_for) {
  if (quiet_for < 20us && !has_core_to_spare_) return;
  const bool idle = stage_ == Stage::open && this->idle() && !board_.expecting();
  // Where it shares a core with a thread that spins, only a thread that has slept is run again soon.
  if (has_core_to_spare_ && quiet_for < (idle ? 200us : 5ms)) return std::this_thread::yield();
  std::unique_lock lock(mutex_);
  const auto called = [&] { return !submitted_.empty() || (closing_ && stage_ == Stage::open); };
  if (idle) return wake_.wait(lock, called);
  wake_.wait_for(lock, quiet_for < 100ms ? 20us : quiet_for < 1s ? 500us : 2000us, called);
}

}  // namespace headrace::transfer
