#include "fuzz/harness.hpp"

#include <sys/mman.h>

#include <cstdlib>

#include "base/error.hpp"

namespace headrace::fuzz {

void check(bool holds, std::string_view property) {
  if (holds) return;
  fmt::print(stderr, "It does not hold that {}.\n", property);
  std::abort();
}

void append(Bytes& input, ByteView bytes) { input.insert(input.end(), bytes.begin(), bytes.end()); }

void append_part(Bytes& input, ByteView part) {
  append_choices(input, static_cast<std::uint16_t>(part.size()));
  append(input, part);
}

Bytes copy_of(std::string_view text) { return {bytes_of(text).begin(), bytes_of(text).end()}; }

std::string_view text_of(ByteView bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

Bytes skewed_bytes(std::size_t size) {
  static const Bytes kAll = [] {
    Bytes bytes(1 << 17);
    std::uint64_t state = 1;
    for (std::byte& byte : bytes) {
      state = state * 6364136223846793005 + 1442695040888963407;
      byte = static_cast<std::byte>(std::countl_zero(state));
    }
    return bytes;
  }();
  check(size <= kAll.size(), "there are enough skewed bytes");
  return {kAll.begin(), kAll.begin() + static_cast<std::ptrdiff_t>(size)};
}

PosixFile file_holding(ByteView bytes) {
  const int fd = ::memfd_create("input", MFD_CLOEXEC);
  check(fd >= 0, "a file can be made in memory");
  PosixFile file = PosixFile::adopt(fd, fmt::format("/proc/self/fd/{}", fd));
  file.write_at(0, bytes);
  return file;
}

}  // namespace headrace::fuzz
