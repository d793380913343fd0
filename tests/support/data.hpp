#pragma once

#include <filesystem>
#include <initializer_list>
#include <optional>
#include <ostream>
#include <random>
#include <vector>

#include "base/bytes.hpp"
#include "headrace/chunking.hpp"
#include "headrace/error.hpp"
#include "headrace/transfer.hpp"

namespace headrace {

std::ostream& operator<<(std::ostream& out, const Digest& digest);
std::ostream& operator<<(std::ostream& out, const Chunk& chunk);
std::ostream& operator<<(std::ostream& out, Errc code);
std::ostream& operator<<(std::ostream& out, Route route);

}  // namespace headrace

namespace headrace::test {

// SplitMix64, as little-endian words.
Bytes random_bytes(std::size_t size, std::uint64_t seed = 0);
// 64 bytes whose last is a gear candidate.
Bytes candidate_window();
Bytes repeated(ByteView bytes, std::size_t times);
Bytes joined(std::initializer_list<ByteView> parts);
// Stretches of noise, zeros, text, dense candidates and repeats of what came before.
Bytes mixed_bytes(std::size_t size, std::mt19937_64& random);

// 0, and each of them give or take 1.
std::vector<std::size_t> sizes_around(std::initializer_list<std::size_t> sizes);
// As likely to be small as large.
std::size_t random_size(std::size_t most, std::mt19937_64& random);

inline ConstSpan on_host(ByteView bytes) { return {bytes.data(), bytes.size(), Memory::host}; }

template <class Action>
std::optional<Errc> failure_of(const Action& action) {
  try {
    action();
    return std::nullopt;
  } catch (const Error& error) {
    return error.code();
  }
}

// Sets an environment variable for a while. No other thread may be reading the environment meanwhile.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value);
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable();

 private:
  const char* name_;
  std::optional<std::string> before_;
};

class TempFolder {
 public:
  TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

// Makes the folders above it too.
void put_file(const std::filesystem::path& path, ByteView bytes);
Bytes get_file(const std::filesystem::path& path);

}  // namespace headrace::test
