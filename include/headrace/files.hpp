#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "headrace/chunking.hpp"
#include "headrace/error.hpp"
#include "headrace/execution.hpp"
#include "headrace/export.hpp"

// Hashing and chunking of files, without a store. Reading overlaps the work, and memory does not grow with a file's
// size. The path "-" is standard input.
namespace headrace {

// The trees are Digester's. md5, sha1 and sha256 are serial within a file, so they take a GPU only if one is given.
enum class HashAlgorithm { xet, blake3, md5, sha1, sha256, md5_tree, sha1_tree };

struct HashOptions {
  HashAlgorithm algorithm = HashAlgorithm::xet;
  std::uint64_t segment_size = 4096;  // Of the trees.
};

struct FileHash {
  std::filesystem::path path;
  Digest digest;                 // Zeros follow a shorter one.
  std::optional<Error> failure;  // Why there is no digest.
};

// Reports every file, in order, whether or not earlier ones could be read.
HEADRACE_API void hash_files(std::span<const std::filesystem::path> paths, const HashOptions& options,
                             const std::function<void(const FileHash&)>& report, const Execution& execution = {});

HEADRACE_API void chunk_file(const std::filesystem::path& path, const ChunkerOptions& options,
                             const std::function<void(const Chunk&)>& report, const Execution& execution = {});

struct Comparison {
  std::uint64_t bytes = 0;         // Of the second file.
  std::uint64_t shared_bytes = 0;  // Those that lie in chunks of the first.

  // An empty second file has nothing new, so its similarity is 1.
  [[nodiscard]] double similarity() const {
    return bytes == 0 ? 1 : static_cast<double>(shared_bytes) / static_cast<double>(bytes);
  }
};

// Keeps the first file's chunk hashes in memory.
HEADRACE_API Comparison compare_files(const std::filesystem::path& first, const std::filesystem::path& second,
                                      const ChunkerOptions& options = {}, const Execution& execution = {});

// One comparison for each chunker, from a single reading of the files.
HEADRACE_API std::vector<Comparison> compare_chunkers(const std::filesystem::path& first,
                                                      const std::filesystem::path& second,
                                                      std::span<const ChunkerOptions> chunkers,
                                                      const Execution& execution = {});

}  // namespace headrace
