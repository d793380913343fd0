#pragma once

#include <array>
#include <string>
#include <string_view>

#include <headrace/files.hpp>

namespace headrace::cli {

struct NamedAlgorithm {
  HashAlgorithm algorithm;
  std::string_view name;
  std::size_t digits;

  [[nodiscard]] std::string text_of(const Digest& digest) const {
    return algorithm == HashAlgorithm::xet ? to_xet_hex(digest) : to_hex(digest).substr(0, digits);
  }
  [[nodiscard]] bool is_tree() const { return name.ends_with("-tree"); }
};

inline constexpr std::array<NamedAlgorithm, 7> kAlgorithms = {{{HashAlgorithm::xet, "xet", 64},
                                                               {HashAlgorithm::blake3, "blake3", 64},
                                                               {HashAlgorithm::md5, "md5", 32},
                                                               {HashAlgorithm::sha1, "sha1", 40},
                                                               {HashAlgorithm::sha256, "sha256", 64},
                                                               {HashAlgorithm::md5_tree, "md5-tree", 32},
                                                               {HashAlgorithm::sha1_tree, "sha1-tree", 40}}};

// Null where there is none of that name, which is in lower case.
inline const NamedAlgorithm* find_algorithm(std::string_view name) {
  for (const NamedAlgorithm& each : kAlgorithms) {
    if (each.name == name) return &each;
  }
  return nullptr;
}

}  // namespace headrace::cli
