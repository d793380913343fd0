#include "shmem/device_heap.hpp"

#include "base/error.hpp"
#include "headrace/text.hpp"
#include "shmem/job/job.hpp"

namespace headrace::shmem {
namespace {

enum Outcome : long { no_room, in_host_memory, on_gpu };

std::optional<Accelerator::Heap> make_heap(Gpu& gpu, std::uint64_t capacity) {
  const std::uint64_t size = capacity + kDeviceControlBytes;
  if (gpu.number() < 0) {
    PosixFile file = make_memory_file(size);
    return Accelerator::Heap{map_file(file, size), std::move(file)};
  }
  try {
    return gpu.accelerator().make_heap(size);
  } catch (const Error& error) {
    if (error.code() != Errc::out_of_memory) throw;
    report(fmt::format("GPU {} has no room for a device heap of {}; see HEADRACE_SHMEM_DEVICE_SIZE", gpu.number(),
                       format_size(capacity)));
    return std::nullopt;
  }
}

Mapping map_neighbour(Gpu& gpu, int pe, const PosixFile& handle, std::uint64_t size) try {
  return gpu.number() < 0 ? map_file(handle, size) : gpu.accelerator().map_heap(handle, size);
} catch (const Error& error) {
  fail(error.code(), "{} (PE {}); HEADRACE_SHMEM_LOCAL=0 joins such GPUs", error.what(), pe);
}

// Through our own memory, as the program's MPI may not allow a call from this thread.
std::vector<std::string> gather_keys(const Group& world, const std::string& own) {
  Access& access = world.access();
  auto& posted = host_control(access.segments()).device_key;
  if (own.size() > posted.size()) fail(Errc::unsupported, "UCX's key to the device heap is too long");
  own.copy(posted.data(), own.size());
  const std::vector<long> sizes = world.share(static_cast<long>(own.size()));
  std::vector<std::string> keys(sizes.size());
  for (int pe = 0; pe < world.size(); ++pe) {
    if (sizes[pe] == 0) continue;
    keys[pe].resize(sizes[pe]);
    access.get({keys[pe].data(), Locality::pageable}, access.segments().locate(posted.data(), sizes[pe], pe),
               Layout::contiguous(sizes[pe]), Completion::deferred);
  }
  access.quiet();
  return keys;
}

}  // namespace

bool share_device_heap(const Group& world, const Neighbours& neighbours, const Settings& settings,
                       std::uint64_t capacity, Segments& segments) {
  Access& access = world.access();
  Gpu& gpu = access.gpu();
  const std::optional<Accelerator::Heap> heap = make_heap(gpu, capacity);
  const Outcome own = !heap ? no_room : gpu.number() < 0 ? in_host_memory : on_gpu;
  const std::vector<long> outcomes = world.share(own);
  if (std::count(outcomes.begin(), outcomes.end(), no_room) > 0) return false;
  if (std::count(outcomes.begin(), outcomes.end(), own) != world.size()) {
    fail(Errc::no_device, "PE {} finds no GPU, and others do",
         std::find(outcomes.begin(), outcomes.end(), in_host_memory) - outcomes.begin());
  }

  const Local memory(heap->memory.get(), own == on_gpu ? Locality::device : Locality::pageable);
  const std::uint64_t size = capacity + kDeviceControlBytes;
  Segment segment{memory.address, size, memory.locality, std::vector<Mapping>(segments.pes())};
  segment.mappings[segments.pe()] = heap->memory;
  neighbours.exchange(heap->handle.fd(), [&](int pe, const PosixFile& theirs) {
    segment.mappings[pe] = map_neighbour(gpu, pe, theirs, size);
  });
  segments.add(Region::device_heap, std::move(segment));

  const std::vector<std::byte> zeros(sizeof(DeviceControl) - offsetof(DeviceControl, reached));
  access.put(segments.at({Region::device_heap, capacity + offsetof(DeviceControl, reached)}, segments.pe()),
             {zeros.data(), Locality::pageable}, Layout::contiguous(zeros.size()), Completion::blocking);
  access.quiet();

  std::string path;
  if (Network* network = access.network()) {
    const std::string key = network->serve_device_heap(own == on_gpu ? &gpu.accelerator() : nullptr);
    network->set_device_keys(gather_keys(world, key));
    path = key.empty() ? "; other nodes reach it through the proxy" : "; other nodes reach it directly";
  }
  if (settings.debug) {
    report(fmt::format("the device heap is {}{}",
                       own == on_gpu ? fmt::format("on GPU {}", gpu.number()) : "in host memory", path));
  }
  world.sync();
  return true;
}

}  // namespace headrace::shmem
