#include "shmem/memory/host_regions.hpp"

#include <cstring>

#include "shmem/memory/control.hpp"
#include "shmem/memory/statics.hpp"

namespace headrace::shmem {
namespace {

struct Wishes {
  Capacities capacities;
  std::uint64_t executable;
  std::uint64_t statics;  // Their size; 0 where they have not moved.
};

Segment share(const Job& job, const Neighbours& neighbours, const PosixFile& file, Mapping own, std::uint64_t size,
              Locality locality) {
  Segment segment{own.get(), size, locality, std::vector<Mapping>(job.size())};
  segment.mappings[job.pe()] = std::move(own);
  neighbours.exchange(file.fd(),
                      [&](int pe, const PosixFile& theirs) { segment.mappings[pe] = map_file(theirs, size); });
  job.barrier();
  return segment;
}

}  // namespace

HostRegions share_host_regions(const Job& job, const Neighbours& neighbours, const Settings& settings,
                               Segments& segments) {
  const Statics* statics = shared_statics();
  const Wishes own{
      {settings.host_bytes, settings.device_bytes}, executable_identity(), statics != nullptr ? statics->size : 0};
  HostRegions regions{};
  bool alike = statics != nullptr;
  for (const std::string& packed : job.gather({reinterpret_cast<const char*>(&own), sizeof own})) {
    Wishes theirs{};
    std::memcpy(&theirs, packed.data(), sizeof theirs);
    regions.capacities.host = std::max(regions.capacities.host, round_up(theirs.capacities.host, 64 * kKiB));
    regions.capacities.device = std::max(regions.capacities.device, round_up(theirs.capacities.device, 64 * kKiB));
    regions.same_executable.push_back(theirs.executable == own.executable);
    alike = alike && regions.same_executable.back() && theirs.statics == own.statics;
  }

  const std::uint64_t size = regions.capacities.host + round_up(sizeof(HostControl), 64 * kKiB);
  const PosixFile heap = make_memory_file(size);
  segments.add(Region::host_heap,
               share(job, neighbours, heap, map_file(heap, size, kHeapAlignment), size, Locality::shared));
  if (alike) {
    regions.statics = map_file(statics->file, statics->size);
    segments.add(Region::statics, share(job, neighbours, statics->file, {regions.statics, statics->start},
                                        statics->size, Locality::pageable));
  }
  return regions;
}

}  // namespace headrace::shmem
