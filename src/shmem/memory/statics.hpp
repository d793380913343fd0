#pragma once

#include <cstdint>

#include "base/file.hpp"

// The executable's global and static variables. They keep their addresses, but move into memory that neighbours can
// map. That happens as the library loads, and only if the program has no threads yet whose writes the move could lose.
// The child of a fork still gets a copy of its own.
namespace headrace::shmem {

struct Statics {
  std::byte* start;
  std::uint64_t size;
  PosixFile file;
};

// Null where they have not moved. Throws what kept them from it, if that was a failure.
const Statics* shared_statics();

// The same in processes that run the same executable.
std::uint64_t executable_identity();

// Whether the bytes are constants of the executable, and so the same on every PE.
bool are_constants(const void* address, std::uint64_t bytes);

}  // namespace headrace::shmem
