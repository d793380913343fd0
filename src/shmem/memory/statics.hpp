#pragma once

#include <cstdint>

#include "base/file.hpp"

// The executable's global and static variables. They keep their addresses, but move into memory that neighbours can
// map. That happens as the library loads, before the program has threads whose writes the move could lose. The child of
// a fork still gets a copy of its own.
namespace headrace::shmem {

struct Statics {
  std::byte* start;
  std::uint64_t size;
  PosixFile file;
};

const Statics& share_statics();

// Whether the bytes are constants of the executable, and so the same on every PE.
bool are_constants(const void* address, std::uint64_t bytes);

}  // namespace headrace::shmem
