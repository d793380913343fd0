#pragma once

#include <cstdint>
#include <memory>

#include "base/file.hpp"

namespace headrace::shmem {

// Memory that stays mapped while a handle lives.
using Mapping = std::shared_ptr<std::byte>;

// Memory that other processes of this user can map, once they are given the descriptor. Pages come when first touched.
PosixFile make_memory_file(std::uint64_t size);

// `alignment` is a power of two.
Mapping map_file(const PosixFile& file, std::uint64_t size, std::uint64_t alignment = 1);
// The same pages of a mapped file, at a second address.
Mapping map_again(const std::byte* start, std::uint64_t size);
// Zeros for this process alone.
Mapping map_private(std::uint64_t size);

std::uint64_t page_size();

}  // namespace headrace::shmem
