#include "shmem/job/neighbours.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>

#include "base/error.hpp"
#include "base/token.hpp"

namespace headrace::shmem {
namespace {

constexpr const char* kSocket = "the socket of a neighbouring PE";

// The same for processes that can reach each other's sockets and would be let in.
std::string name_of_node() {
  utsname system{};
  ::uname(&system);
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  struct stat network {};
  ::stat("/proc/self/ns/net", &network);
  return fmt::format("{} {} {} {}", system.nodename, boot, network.st_ino, ::geteuid());
}

PosixFile open_socket() {
  const int fd = ::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (fd < 0) fail_system("make", "a socket");
  return PosixFile::adopt(fd, kSocket);
}

// In the abstract namespace, which has no files.
sockaddr_un address_of(const std::string& name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  ("headrace-shmem-" + name).copy(&address.sun_path[1], sizeof address.sun_path - 1);
  return address;
}

bool is_our_user(const PosixFile& socket) {
  ucred other{};
  socklen_t size = sizeof other;
  return ::getsockopt(socket.fd(), SOL_SOCKET, SO_PEERCRED, &other, &size) == 0 && other.uid == ::geteuid();
}

// The number of a PE, with one descriptor attached.
struct Letter {
  Letter(int from, int fd) : pe(from) {
    cmsghdr* attachment = CMSG_FIRSTHDR(&message);
    attachment->cmsg_level = SOL_SOCKET;
    attachment->cmsg_type = SCM_RIGHTS;
    attachment->cmsg_len = CMSG_LEN(sizeof fd);
    std::memcpy(CMSG_DATA(attachment), &fd, sizeof fd);
  }
  Letter(const Letter&) = delete;
  Letter& operator=(const Letter&) = delete;

  // -1 if it has none.
  int descriptor() {
    int fd = -1;
    if (const cmsghdr* attachment = CMSG_FIRSTHDR(&message)) std::memcpy(&fd, CMSG_DATA(attachment), sizeof fd);
    return fd;
  }

  int pe;
  iovec text{&pe, sizeof pe};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{.msg_iov = &text, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
};

void send_descriptor(const std::string& name, int me, int fd) {
  const PosixFile socket = open_socket();
  const sockaddr_un address = address_of(name);
  if (TEMP_FAILURE_RETRY(::connect(socket.fd(), reinterpret_cast<const sockaddr*>(&address), sizeof address)) != 0) {
    fail_system("connect to", kSocket);
  }
  if (!is_our_user(socket)) fail(Errc::permission_denied, "{} belongs to another user", kSocket);
  const Letter letter(me, fd);
  if (TEMP_FAILURE_RETRY(::sendmsg(socket.fd(), &letter.message, MSG_NOSIGNAL)) < 0) fail_system("write to", kSocket);
}

std::pair<int, PosixFile> receive_descriptor(const PosixFile& listener) {
  while (true) {
    const auto fd = static_cast<int>(TEMP_FAILURE_RETRY(::accept4(listener.fd(), nullptr, nullptr, SOCK_CLOEXEC)));
    if (fd < 0) fail_system("accept", kSocket);
    const PosixFile socket = PosixFile::adopt(fd, kSocket);
    if (!is_our_user(socket)) continue;
    Letter letter(-1, -1);
    const auto got = TEMP_FAILURE_RETRY(::recvmsg(fd, &letter.message, MSG_CMSG_CLOEXEC | MSG_WAITALL));
    if (got != sizeof letter.pe) continue;
    if (letter.descriptor() < 0) fail_system("read from", kSocket, EMFILE);
    return {letter.pe, PosixFile::adopt(letter.descriptor(), "the memory of a neighbouring PE")};
  }
}

}  // namespace

Neighbours::Neighbours(const Job& job, bool share) : me_(job.pe()), listener_(open_socket()) {
  const std::string name = random_token();
  const sockaddr_un address = address_of(name);
  if (::bind(listener_.fd(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      ::listen(listener_.fd(), SOMAXCONN) != 0) {
    fail_system("listen on", "a socket");
  }
  const std::string node = share ? name_of_node() : name;
  const std::vector<std::string> all = job.gather(name + node);
  for (int pe = 0; pe < job.size(); ++pe) {
    if (all[pe].substr(kTokenSize) != node) continue;
    pes_.push_back(pe);
    names_.push_back(all[pe].substr(0, kTokenSize));
  }
}

// Taking one for each that is sent keeps few in flight; Linux counts those against the user's limit of open files.
void Neighbours::exchange(int fd, const std::function<void(int, const PosixFile&)>& take) const {
  const std::size_t own = std::find(pes_.begin(), pes_.end(), me_) - pes_.begin();
  for (std::size_t step = 1; step < pes_.size(); ++step) {
    send_descriptor(names_[(own + step) % pes_.size()], me_, fd);
    const auto [pe, file] = receive_descriptor(listener_);
    if (!std::binary_search(pes_.begin(), pes_.end(), pe)) fail(Errc::peer_failed, "PE {} is no neighbour", pe);
    take(pe, file);
  }
}

}  // namespace headrace::shmem
