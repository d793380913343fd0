#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "base/bytes.hpp"
#include "headrace/store.hpp"
#include "store/disk/disk.hpp"

// The encodings that every file of a store shares. docs/format.md defines them.
namespace headrace::store {

class Encoder {
 public:
  template <class T>
  void fixed(const T& value) {
    static_assert(std::has_unique_object_representations_v<T>);
    raw(std::as_bytes(std::span(&value, 1)));
  }
  void raw(ByteView bytes) { bytes_.insert(bytes_.end(), bytes.begin(), bytes.end()); }
  void number(std::uint64_t value);
  void text(std::string_view value);
  void time(Timestamp value);

  [[nodiscard]] const Bytes& bytes() const { return bytes_; }
  Bytes take() { return std::exchange(bytes_, {}); }

 private:
  Bytes bytes_;
};

// Throws Errc::damaged, naming `what`, at anything malformed.
class Decoder {
 public:
  Decoder(ByteView bytes, std::string_view what) : rest_(bytes), what_(what) {}

  template <class T>
  T fixed() {
    return load<T>(raw(sizeof(T)).data());
  }
  ByteView raw(std::uint64_t size);
  std::uint64_t number(std::uint64_t most = UINT64_MAX);
  std::uint32_t number32() { return static_cast<std::uint32_t>(number(UINT32_MAX)); }
  std::string text();
  Timestamp time();

  [[nodiscard]] bool at_end() const { return rest_.empty(); }
  void require(bool condition) const;

 private:
  ByteView rest_;
  std::string_view what_;
};

// The magic of eight characters, the body, and a checksum of both.
Bytes seal(std::string_view magic, ByteView body);
// Gives the body.
Bytes unseal(std::string_view magic, ByteView sealed, std::string_view path);

// A sealed body and its length, to end a file with.
Bytes make_footer(std::string_view magic, ByteView body);

struct Footer {
  Bytes body;
  std::uint64_t offset;
};
Footer read_footer(const Disk::Input& input, std::string_view magic, std::string_view path);

bool is_hex(std::string_view text);

}  // namespace headrace::store
