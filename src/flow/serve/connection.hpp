#pragma once

#include <sys/un.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "base/file.hpp"

// The private protocol of a server and its clients. A client asks, and hears of progress until it gets a result or a
// failure. Meanwhile anything that it sends cancels the work.
namespace headrace::flow {

// Raised with any change to a message, or to what one means.
inline constexpr std::uint32_t kProtocolVersion = 1;

enum class Verb : std::uint32_t { hello, plan, run, trim, forget, cancel, progress, result, failure };

// It begins each message, and its first two fields are the same in every version.
struct Envelope {
  static constexpr std::uint32_t kMagic = 0x4c465248;
  static constexpr std::uint32_t kMostFiles = 4096;
  static constexpr std::uint64_t kMostBytes = 64 << 20;

  std::uint32_t magic = kMagic;
  std::uint32_t version = kProtocolVersion;
  Verb verb = Verb::hello;
  std::uint32_t files = 0;
  std::uint64_t bytes = 0;
};

using Files = std::vector<std::shared_ptr<const PosixFile>>;

struct Message {
  Verb verb = Verb::hello;
  Bytes body = {};
  Files files = {};
  pid_t sender = 0;  // As `peer` gives it.
};

class Connection {
 public:
  // Throws unless the other end is this user's or root's.
  explicit Connection(PosixFile socket);

  // The process at the other end. 0 if this one cannot see it, as from a container.
  [[nodiscard]] pid_t peer() const { return peer_; }

  // Both throw Errc::peer_failed if the other end has gone. Sending throws Errc::unsupported, before a byte has left,
  // for what is too large.
  void send(const Message& message) const;
  // After any other error, what follows cannot be read.
  [[nodiscard]] Message receive() const;

  // Within so long, something comes or the other end goes.
  [[nodiscard]] bool has_news(int milliseconds) const;
  // A message of a few kilobytes would go without waiting.
  [[nodiscard]] bool has_room() const;
  // From any thread. Each ends any wait to receive, and the second also tells the other end.
  void stop_receiving() const;
  void shut_down() const;

 private:
  void write(ByteView bytes, std::span<const int> descriptors = {}) const;
  void read(std::span<std::byte> into) const;
  void read_files(Files& files, std::size_t count) const;

  PosixFile socket_;
  pid_t peer_ = 0;
  // Tells when that process ends, since a child of it may hold the socket open for longer.
  PosixFile peer_watch_;
};

// The name of a socket, however long its folder's is.
class SocketAddress {
 public:
  explicit SocketAddress(const std::filesystem::path& path);

  [[nodiscard]] const PosixFile& folder() const { return folder_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  // Each gives a new socket, or else nothing and leaves the reason in errno.
  [[nodiscard]] std::optional<PosixFile> connect() const;
  [[nodiscard]] std::optional<PosixFile> bind() const;

 private:
  template <class Call>
  std::optional<PosixFile> open(int flags, const Call& call) const;

  const std::string path_;
  const std::string name_;
  PosixFile folder_;
  sockaddr_un address_{};
};

}  // namespace headrace::flow
