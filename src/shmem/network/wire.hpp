#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "shmem/operations.hpp"

namespace headrace::shmem {

// What one PE asks of another's proxy, or the answer. It is the same program at both ends, so it travels as it is.
struct Header {
  enum Kind : std::uint32_t { put, get, update, answer };

  Kind kind = put;
  int origin = 0;
  std::uint64_t ticket = 0;    // The origin's name for the operation; 0 if it wants no answer.
  std::uint64_t position = 0;  // Where in the origin's buffer the answer to a get belongs.
  Place place;
  Layout layout{};
  // The update itself, or the one that follows a put. An answer has the value that it fetched as its operand.
  bool updates = false;
  bool fetches = false;
  Place word;
  Atomic atomic;
};

struct Message {
  Header header;
  std::uint64_t size = 0;       // Of the data.
  std::vector<std::byte> data;  // Unless it is still with the sender,
  void* descriptor = nullptr;   // in which case this names it.
};

// The transport between nodes. One thread at a time uses it, except for `sleep` and `wake`. Each Done runs within a
// later call of `progress`, and buffers stay in use until then. A failure throws there.
class Wire {
 public:
  using Done = std::function<void()>;

  virtual ~Wire() = default;

  [[nodiscard]] virtual std::string address() const = 0;
  // By PE. Connections are made when first used.
  virtual void set_addresses(std::vector<std::string> addresses) = 0;

  // Whether an adapter here reads and writes such memory by itself.
  [[nodiscard]] virtual bool has_adapter_for(Local memory) const = 0;
  // A key with which others read and write the memory; empty if it cannot be registered.
  virtual std::string expose(Local memory, std::uint64_t size) = 0;
  virtual void set_keys(Region region, std::vector<std::string> keys) = 0;
  [[nodiscard]] virtual bool has_key(int pe, Region region) const = 0;

  // These need a key. A write is done when its buffer is free, and has arrived once a later flush is done.
  virtual void write(const Target& to, Local from, std::uint64_t bytes, Done done) = 0;
  virtual void read(Local to, const Target& from, std::uint64_t bytes, Done done) = 0;
  // For one PE, or for all.
  virtual void flush(std::optional<int> pe, Done done) = 0;

  virtual void send(int pe, const Header& header, std::span<const std::byte> data, Done done) = 0;
  // For the data of a message that has a descriptor.
  virtual void receive(const Message& message, std::byte* into, Done done) = 0;

  // False if nothing happened.
  virtual bool progress(const std::function<void(Message)>& deliver) = 0;
  // True if `sleep` may follow. That lasts until there is more to do, or `wake`.
  virtual bool prepare_to_sleep() = 0;
  virtual void sleep() = 0;
  virtual void wake() = 0;
};

// Throws Errc::unsupported in a build without UCX.
std::unique_ptr<Wire> open_wire();

}  // namespace headrace::shmem
