#include "flow/serve/connection.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/sizes.hpp"
#include "headrace/text.hpp"

namespace headrace::flow {
namespace {

// Descriptors travel in batches after the envelope, each on a byte of its own.
constexpr std::size_t kBatch = 200;

struct Parcel {
  Parcel(const void* data, std::size_t size, std::size_t descriptors) : part{const_cast<void*>(data), size} {
    header.msg_iov = &part;
    header.msg_iovlen = 1;
    header.msg_control = descriptors != 0 ? control.data() : nullptr;
    header.msg_controllen = descriptors != 0 ? CMSG_SPACE(descriptors * sizeof(int)) : 0;
  }
  Parcel(const Parcel&) = delete;
  Parcel& operator=(const Parcel&) = delete;

  iovec part;
  msghdr header{};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kBatch * sizeof(int))> control{};
};

[[noreturn]] void fail_gone(const PosixFile& socket) {
  fail(Errc::peer_failed, "the connection at {} has ended", socket.path());
}

template <class Call>
std::size_t move_some(const PosixFile& socket, const Call& call) {
  for (;;) {
    const ssize_t moved = call();
    if (moved > 0) return moved;
    if (moved == 0 || errno != EINTR) fail_gone(socket);
  }
}

void check_size(std::uint64_t bytes, std::uint64_t files) {
  if (bytes <= Envelope::kMostBytes && files <= Envelope::kMostFiles) return;
  fail(Errc::unsupported, "a server takes requests of up to {} and {} files, not {} and {}; run the job in parts",
       format_size(Envelope::kMostBytes), Envelope::kMostFiles, format_size(bytes), files);
}

}  // namespace

Connection::Connection(PosixFile socket) : socket_(std::move(socket)) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::getsockopt(socket_.fd(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) fail_system("connect to", socket_.path());
  if (peer.uid != ::geteuid() && peer.uid != 0)
    fail(Errc::permission_denied, "connect to {}: the other end is another user's", socket_.path());
  peer_ = peer.pid;
  if (const auto watch = ::syscall(SYS_pidfd_open, peer_, 0); watch >= 0)
    peer_watch_ = PosixFile::adopt(static_cast<int>(watch), socket_.path());
}

void Connection::write(ByteView bytes, std::span<const int> descriptors) const {
  while (!bytes.empty()) {
    Parcel parcel(bytes.data(), bytes.size(), descriptors.size());
    if (cmsghdr* const rights = CMSG_FIRSTHDR(&parcel.header)) {
      rights->cmsg_len = CMSG_LEN(descriptors.size_bytes());
      rights->cmsg_level = SOL_SOCKET;
      rights->cmsg_type = SCM_RIGHTS;
      std::memcpy(CMSG_DATA(rights), descriptors.data(), descriptors.size_bytes());
    }
    bytes = bytes.subspan(move_some(socket_, [&] { return ::sendmsg(socket_.fd(), &parcel.header, MSG_NOSIGNAL); }));
  }
}

void Connection::send(const Message& message) const {
  check_size(message.body.size(), message.files.size());
  const Envelope envelope{
      .verb = message.verb, .files = static_cast<std::uint32_t>(message.files.size()), .bytes = message.body.size()};
  write(std::as_bytes(std::span(&envelope, 1)));
  std::vector<int> batch;
  for (const std::shared_ptr<const PosixFile>& file : message.files) {
    batch.push_back(file->fd());
    if (batch.size() == kBatch || &file == &message.files.back()) write(bytes_of("+"), std::exchange(batch, {}));
  }
  write(message.body);
}

void Connection::read(std::span<std::byte> into) const {
  while (!into.empty())
    into = into.subspan(move_some(socket_, [&] { return ::recv(socket_.fd(), into.data(), into.size(), 0); }));
}

void Connection::read_files(Files& files, std::size_t count) const {
  char carrier = 0;
  Parcel parcel(&carrier, 1, kBatch);
  move_some(socket_, [&] { return ::recvmsg(socket_.fd(), &parcel.header, MSG_CMSG_CLOEXEC); });
  const cmsghdr* const rights = CMSG_FIRSTHDR(&parcel.header);
  const std::size_t found =
      rights != nullptr && rights->cmsg_type == SCM_RIGHTS ? (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0;
  for (std::size_t index = 0; index < found; ++index) {
    files.push_back(std::make_shared<PosixFile>(
        PosixFile::adopt(load<int>(CMSG_DATA(rights) + index * sizeof(int)), "a client's file")));
  }
  if (found != count)
    fail(Errc::invalid_argument, "the message came with {} of {} files; too many may be open", found, count);
}

Message Connection::receive() const {
  while (!has_news(-1)) continue;
  Envelope envelope;
  const std::span<std::byte> bytes = std::as_writable_bytes(std::span(&envelope, 1));
  read(bytes.first(offsetof(Envelope, verb)));
  if (envelope.magic != Envelope::kMagic)
    fail(Errc::invalid_argument, "what came through {} is not a message of Headrace's", socket_.path());
  if (envelope.version != kProtocolVersion) {
    fail(Errc::unsupported,
         "the two ends of {} speak versions {} and {} of the protocol; use one release of Headrace for both",
         socket_.path(), kProtocolVersion, envelope.version);
  }
  read(bytes.subspan(offsetof(Envelope, verb)));
  check_size(envelope.bytes, envelope.files);
  Message message{.verb = envelope.verb, .sender = peer_};
  while (message.files.size() < envelope.files)
    read_files(message.files, std::min(kBatch, envelope.files - message.files.size()));
  // Memory is taken only as the bytes come.
  for (std::size_t size = 0; size < envelope.bytes; size = message.body.size()) {
    message.body.resize(std::min(envelope.bytes, 2 * size + 64 * kKiB));
    read(std::span(message.body).subspan(size));
  }
  return message;
}

bool Connection::has_news(int milliseconds) const {
  std::array<pollfd, 2> watched{{{socket_.fd(), POLLIN, 0}, {peer_watch_.fd(), POLLIN, 0}}};
  if (::poll(watched.data(), watched.size(), milliseconds) <= 0) return false;
  if (watched[1].revents != 0) stop_receiving();
  return true;
}
bool Connection::has_room() const {
  pollfd watched{socket_.fd(), POLLOUT, 0};
  return ::poll(&watched, 1, 0) > 0;
}
void Connection::stop_receiving() const { ::shutdown(socket_.fd(), SHUT_RD); }
void Connection::shut_down() const { ::shutdown(socket_.fd(), SHUT_RDWR); }

SocketAddress::SocketAddress(const std::filesystem::path& path) : path_(path), name_(path.filename()) {
  if (name_.empty()) fail(Errc::invalid_argument, "'{}' is not a socket's name", path_);
  folder_ = PosixFile::open(path.has_parent_path() ? path.parent_path() : ".", O_PATH | O_DIRECTORY);
  const std::string text =
      path_.size() < sizeof address_.sun_path ? path_ : fmt::format("/proc/self/fd/{}/{}", folder_.fd(), name_);
  if (text.size() >= sizeof address_.sun_path)
    fail(Errc::invalid_argument, "'{}' is too long for a socket's name", name_);
  address_.sun_family = AF_UNIX;
  text.copy(address_.sun_path, text.size());
}

template <class Call>
std::optional<PosixFile> SocketAddress::open(int flags, const Call& call) const {
  const int fd = ::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
  if (fd < 0) return std::nullopt;
  std::optional<PosixFile> socket = PosixFile::adopt(fd, path_);
  int status = 0;
  do {
    status = call(fd, reinterpret_cast<const sockaddr*>(&address_), sizeof address_);
  } while (status != 0 && errno == EINTR);
  if (const int error = errno; status != 0) {
    socket.reset();
    errno = error;
  }
  return socket;
}

std::optional<PosixFile> SocketAddress::connect() const { return open(0, ::connect); }
std::optional<PosixFile> SocketAddress::bind() const { return open(SOCK_NONBLOCK, ::bind); }

}  // namespace headrace::flow
