#include "shmem/api/collectives.hpp"

#include "base/error.hpp"
#include "shmem/runtime.hpp"

namespace headrace::shmem::api {

Group group_of(shmem_team_t team) { return Runtime::get().teams.group(team); }
Group group_of(int start, int log_stride, int size, long* words) {
  return {Runtime::get().access, start, log_stride, size, words};
}

void all_to_all(const Group& group, void* dest, const void* source, std::uint64_t count, std::uint64_t element,
                std::ptrdiff_t to_stride, std::ptrdiff_t from_stride) {
  if (count == 0) return;
  const Layout whole = make_layout(size_of_array(count, group.size()), element, to_stride, from_stride);
  shmem::all_to_all(group, dest, source, whole, make_layout(count, element, to_stride, from_stride));
}

std::uint64_t reduction_count(int count) {
  if (count < 0) fail(Errc::invalid_argument, "the number of elements is {}", count);
  return count;
}

}  // namespace headrace::shmem::api
