#pragma once

#include <cstdint>

#include "headrace/chunking.hpp"

namespace headrace::digests {

inline constexpr std::uint64_t kWindowsInWord = 64;
// How far mark_windows may read past its last window.
inline constexpr std::uint64_t kWindowOverread = 3;

// Sets a bit for each candidate among the `words * kWindowsInWord` windows from `first` on, and clears the others. Each
// vector lane takes one window, on the best instruction set that the CPU has.
void mark_windows(const std::byte* first, const WindowOptions& window, std::uint64_t* marks, std::uint64_t words);

}  // namespace headrace::digests
