#include "shmem/memory/mapping.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/sizes.hpp"
#include "headrace/text.hpp"

namespace headrace::shmem {
namespace {

Mapping own(void* start, std::uint64_t size) {
  if (start == MAP_FAILED) {
    const int error = errno;
    fail_system("map", format_size(size) + " of memory", error);
  }
  return {static_cast<std::byte*>(start), [size](std::byte* mapped) { ::munmap(mapped, size); }};
}

Mapping map_anonymous(std::uint64_t size, int access) {
  return own(::mmap(nullptr, size, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0), size);
}

}  // namespace

std::uint64_t page_size() { return ::sysconf(_SC_PAGESIZE); }

PosixFile make_memory_file(std::uint64_t size) {
  const int fd = ::memfd_create("headrace-shmem", MFD_CLOEXEC);
  if (fd < 0) fail_system("make", "shared memory");
  PosixFile file = PosixFile::adopt(fd, "shared memory");
  if (::fchmod(fd, 0600) != 0 || ::ftruncate(fd, static_cast<off_t>(size)) != 0) fail_system("make", file.path());
  return file;
}

Mapping map_file(const PosixFile& file, std::uint64_t size, std::uint64_t alignment) {
  Mapping room = map_anonymous(size + alignment, PROT_NONE);
  auto* start = reinterpret_cast<std::byte*>(round_up(reinterpret_cast<std::uintptr_t>(room.get()), alignment));
  if (::mmap(start, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file.fd(), 0) == MAP_FAILED) {
    fail_system("map", file.path());
  }
  return {std::move(room), start};
}

Mapping map_again(const std::byte* start, std::uint64_t size) {
  return own(::mremap(const_cast<std::byte*>(start), 0, size, MREMAP_MAYMOVE), size);
}

Mapping map_private(std::uint64_t size) { return map_anonymous(size, PROT_READ | PROT_WRITE); }

}  // namespace headrace::shmem
