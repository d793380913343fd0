#include "support/data.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/file.hpp"
#include "base/sizes.hpp"

namespace headrace {

std::ostream& operator<<(std::ostream& out, const Digest& digest) { return out << to_hex(digest); }
std::ostream& operator<<(std::ostream& out, const Chunk& chunk) {
  return out << chunk.offset << '+' << chunk.size << ':' << to_hex(chunk.hash).substr(0, 8);
}
std::ostream& operator<<(std::ostream& out, Route route) { return out << to_string(route); }

std::ostream& operator<<(std::ostream& out, Errc code) { return out << to_string(code); }

}  // namespace headrace

namespace headrace::test {

Bytes random_bytes(std::size_t size, std::uint64_t seed) {
  Bytes bytes(round_up(size, 8));
  for (std::size_t i = 0; i < bytes.size(); i += 8) {
    std::uint64_t word = seed += 0x9e3779b97f4a7c15;
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
    word = (word ^ word >> 27) * 0x94d049bb133111eb;
    word ^= word >> 31;
    std::memcpy(&bytes[i], &word, 8);
  }
  bytes.resize(size);
  return bytes;
}

Bytes candidate_window() {
  const Bytes bytes = random_bytes(84493);
  return {bytes.end() - 64, bytes.end()};
}

Bytes repeated(ByteView bytes, std::size_t times) {
  Bytes all;
  for (; times > 0; --times) all.insert(all.end(), bytes.begin(), bytes.end());
  return all;
}

Bytes joined(std::initializer_list<ByteView> parts) {
  Bytes all;
  for (const ByteView part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

Bytes mixed_bytes(std::size_t size, std::mt19937_64& random) {
  static const Bytes window = candidate_window();
  Bytes all;
  while (all.size() < size) {
    const std::size_t length = 1 + random() % (random() % 2 == 0 ? 20'000 : 400'000);
    Bytes part = random_bytes(length, random());
    if (const std::uint64_t kind = random() % 6; kind == 0) {
      part.assign(length, {});
    } else if (kind == 1) {
      for (std::byte& byte : part) byte = std::byte{'a'} | (byte & std::byte{6});
    } else if (kind == 2) {
      const Bytes period = joined({window, random_bytes(random_size(6000, random), random())});
      part = repeated(period, length / period.size() + 1);
    } else if (kind == 3 && length < all.size()) {
      std::copy_n(&all[random() % (all.size() - length)], length, part.begin());
    }
    all.insert(all.end(), part.begin(), part.end());
  }
  all.resize(size);
  return all;
}

std::vector<std::size_t> sizes_around(std::initializer_list<std::size_t> sizes) {
  std::vector<std::size_t> all = {0, 1};
  for (const std::size_t size : sizes) all.insert(all.end(), {size - 1, size, size + 1});
  return all;
}

std::size_t random_size(std::size_t most, std::mt19937_64& random) {
  return random() % ((most >> random() % (std::bit_width(most) + 1)) + 1);
}

// NOLINTBEGIN(concurrency-mt-unsafe)
ScopedVariable::ScopedVariable(const char* name, const std::string& value) : name_(name), before_(environment(name)) {
  ::setenv(name, value.c_str(), 1);
}

ScopedVariable::~ScopedVariable() { before_ ? ::setenv(name_, before_->c_str(), 1) : ::unsetenv(name_); }
// NOLINTEND(concurrency-mt-unsafe)

TempFolder::TempFolder() {
  std::string pattern = std::filesystem::temp_directory_path() / "headrace-test-XXXXXX";
  if (::mkdtemp(pattern.data()) == nullptr) fail_system("create", pattern);
  path_ = pattern;
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

void put_file(const std::filesystem::path& path, ByteView bytes) {
  std::filesystem::create_directories(path.parent_path());
  PosixFile::open(path, O_WRONLY | O_CREAT | O_TRUNC).write_at(0, bytes);
}

Bytes get_file(const std::filesystem::path& path) {
  const PosixFile file = PosixFile::open(path, O_RDONLY);
  Bytes bytes(file.status().st_size);
  file.read_at(0, bytes);
  return bytes;
}

}  // namespace headrace::test
