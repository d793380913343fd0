#include <poll.h>
#include <sys/file.h>
#include <sys/socket.h>

#include <list>
#include <numeric>
#include <thread>

#include "base/draft.hpp"
#include "base/error.hpp"
#include "flow/serve/client.hpp"
#include "headrace/flow_server.hpp"

namespace headrace::flow {
namespace {

constexpr std::size_t kMostClients = 256;

// What is kept must fit in one tier.
std::uint64_t largest_tier(const Budgets& budgets) {
  return std::max({std::reduce(budgets.device_memory.begin(), budgets.device_memory.end()), budgets.host_memory,
                   budgets.spill_space});
}

// A listening socket, whose name goes with it.
class Listener {
 public:
  explicit Listener(const std::filesystem::path& path) : path_(path), address_(path) {
    // Otherwise two servers that find a dead one's socket could remove each other's.
    const PosixFile lock = address_.folder().open_child(".", O_RDONLY | O_DIRECTORY);
    for (int tries = 0; ::flock(lock.fd(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK && tries < 200; ++tries) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    clear_name();
    // It gets its name only once it is private and listens, so whoever sees it can connect.
    Draft draft(address_.folder());
    std::optional<PosixFile> bound = SocketAddress(path.parent_path() / draft.name()).bind();
    if (!bound || ::fchmodat(address_.folder().fd(), draft.name().c_str(), 0600, 0) != 0 ||
        ::listen(bound->fd(), SOMAXCONN) != 0)
      fail_system("listen at", path_);
    socket_ = std::move(*bound);
    draft.commit(address_.name(), false);
    inode_ = inode();
  }
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener() {
    if (inode() == inode_) remove_name();
  }

  // Waits a tenth of a second for one.
  [[nodiscard]] std::optional<PosixFile> accept() const {
    pollfd watched{socket_.fd(), POLLIN, 0};
    if (::poll(&watched, 1, 100) <= 0) return std::nullopt;
    const int fd = ::accept4(socket_.fd(), nullptr, nullptr, SOCK_CLOEXEC);
    if (fd >= 0) return PosixFile::adopt(fd, path_);
    // With too many files open, the client stays in the queue.
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    return std::nullopt;
  }

 private:
  void clear_name() const {
    const std::optional<struct stat> existing = address_.folder().child_status(address_.name());
    if (!existing) return;
    if (!S_ISSOCK(existing->st_mode)) fail(Errc::already_exists, "listen at {}: it exists, and is not a socket", path_);
    if (address_.connect()) fail(Errc::already_exists, "listen at {}: a server listens there already", path_);
    if (errno != ECONNREFUSED) fail_system("listen at", path_);
    remove_name();
  }

  void remove_name() const { ::unlinkat(address_.folder().fd(), address_.name().c_str(), 0); }

  [[nodiscard]] ino_t inode() const {
    struct stat status {};
    return ::fstatat(address_.folder().fd(), address_.name().c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 ? status.st_ino
                                                                                                         : 0;
  }

  const std::string path_;
  const SocketAddress address_;
  PosixFile socket_;
  ino_t inode_ = 0;
};

// A client, and the thread that serves it.
class Guest {
 public:
  Guest(Connection connection, const std::shared_ptr<LocalRuntime>& runtime, std::uint64_t client_space)
      : connection_(std::move(connection)), thread_([this, runtime, client_space] {
          serve_client(connection_, runtime, client_space);
          gone_ = true;
        }) {}

  [[nodiscard]] bool gone() const { return gone_; }
  // A client may free its memory once it sees the server go, so its run must have ended by then.
  void stop_run() const { connection_.stop_receiving(); }
  void dismiss() const { connection_.shut_down(); }

 private:
  const Connection connection_;
  std::atomic<bool> gone_ = false;
  std::jthread thread_;
};

}  // namespace

class Server::State {
 public:
  State(const std::filesystem::path& socket, const ServerOptions& options)
      : runtime_(std::make_shared<LocalRuntime>(options.engine, std::make_shared<Ranks>())),
        engine_(runtime_),
        client_space_(options.client_space.value_or(largest_tier(engine_.budgets()) / 2)),
        listener_(socket),
        thread_([this](const std::stop_token& stop) { admit(stop); }) {}

  [[nodiscard]] const Engine& engine() const { return engine_; }

 private:
  void admit(const std::stop_token& stop) const {
    std::list<Guest> guests;
    while (!stop.stop_requested()) {
      try {
        std::optional<PosixFile> socket = listener_.accept();
        guests.remove_if(std::mem_fn(&Guest::gone));
        if (!socket) continue;
        Connection connection(std::move(*socket));
        if (guests.size() < kMostClients) {
          guests.emplace_back(std::move(connection), runtime_, client_space_);
        } else {
          refuse_client(connection,
                        Error(Errc::unsupported, fmt::format("the server has {} clients already", kMostClients)));
        }
      } catch (const std::exception&) {
        // That client is dropped, and the others go on.
      }
    }
    for (const Guest& guest : guests) guest.stop_run();
    runtime_->trim_spill();
    for (const Guest& guest : guests) guest.dismiss();
  }

  const std::shared_ptr<LocalRuntime> runtime_;
  const Engine engine_;
  const std::uint64_t client_space_;
  const Listener listener_;
  std::jthread thread_;
};

Server::Server(const std::filesystem::path& socket, const ServerOptions& options)
    : state_(std::make_unique<State>(socket, options)) {}
Server::~Server() = default;

const Engine& Server::engine() const { return state_->engine(); }

}  // namespace headrace::flow
