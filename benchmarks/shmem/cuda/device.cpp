// The device heap between two PEs, beside bare CUDA and MPI. PE 1 is idle but for MPI's transfers.

#include <mpi.h>
#include <shmemx.h>

#include <cstring>

#include <cuda_runtime_api.h>

#include "race.hpp"

namespace headrace::bench {
namespace {

constexpr std::uint64_t kLargest = 64 * kMiB;

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  fmt::print(stderr, "CUDA: {}\n", cudaGetErrorString(status));
  shmem_global_exit(1);
}

struct Bench {
  Bench() {
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    check(cudaMalloc(&plain, kLargest));
    check(cudaMallocHost(&pinned, kLargest));
    std::memset(host_source, 1, kLargest);
    cudaIpcMemHandle_t handle{};
    check(cudaIpcGetMemHandle(&handle, plain));
    MPI_Bcast(&handle, sizeof handle, MPI_BYTE, 1, MPI_COMM_WORLD);
    if (origin && neighbours) check(cudaIpcOpenMemHandle(&peer, handle, cudaIpcMemLazyEnablePeerAccess));
  }

  void copy(void* to, const void* from, std::uint64_t bytes) const {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream));
    check(cudaStreamSynchronize(stream));
  }

  // The empty answer says that the data has arrived, as a quiet does.
  void stage_through_mpi(std::uint64_t bytes) const {
    if (origin) {
      copy(pinned, plain, bytes);
      MPI_Send(pinned, static_cast<int>(bytes), MPI_BYTE, 1, 0, MPI_COMM_WORLD);
      MPI_Recv(nullptr, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
      MPI_Recv(pinned, static_cast<int>(bytes), MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      copy(plain, pinned, bytes);
      MPI_Send(nullptr, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    }
  }

  [[nodiscard]] Rival one_sided(const std::string& name, std::function<void()> run) const {
    return {name, origin ? std::move(run) : [] {}};
  }
  [[nodiscard]] Rival put(const std::string& name, void* to, const void* from, std::uint64_t bytes) const {
    return one_sided(name, [=] {
      shmem_putmem(to, from, bytes, 1);
      shmem_quiet();
    });
  }
  [[nodiscard]] Rival get(const std::string& name, void* to, const void* from, std::uint64_t bytes) const {
    return one_sided(name, [=] { shmem_getmem(to, from, bytes, 1); });
  }

  void run(std::uint64_t bytes) {
    std::vector<Rival> rivals{put("put, device to device", device_target, device_source, bytes),
                              put("put, host to device", device_target, host_source, bytes),
                              put("put, device to host", host_target, device_source, bytes),
                              put("put, host to host", host_target, host_source, bytes),
                              get("get, device to device", device_source, device_target, bytes),
                              get("get, device to host", host_source, device_target, bytes),
                              get("get, host to host", host_source, host_target, bytes)};
    if (bytes == sizeof(long)) {
      rivals.push_back(one_sided("fetch-add on the device",
                                 [&] { shmem_long_atomic_fetch_add(static_cast<long*>(device_target), 1, 1); }));
    }
    if (neighbours) {
      rivals.push_back(one_sided("bare IPC copy, device to device", [&] { copy(peer, plain, bytes); }));
      rivals.push_back(one_sided("bare IPC copy, host to device", [&] { copy(peer, pinned, bytes); }));
    }
    rivals.push_back({"staged MPI, device to device", [&] { stage_through_mpi(bytes); }});
    race(rivals, 5, bytes <= kMiB ? 100 : 5);
    if (origin) report_times(sized(neighbours ? "Within a node" : "By the network", bytes), rivals, "us");
  }

  const bool origin = shmem_my_pe() == 0;
  const bool neighbours = shmem_team_n_pes(SHMEM_TEAM_SHARED) == 2;
  void* const device_source = shmem_malloc_with_hints(kLargest, SHMEMX_MALLOC_DEVICE);
  void* const device_target = shmem_malloc_with_hints(kLargest, SHMEMX_MALLOC_DEVICE);
  void* const host_source = shmem_malloc(kLargest);
  void* const host_target = shmem_malloc(kLargest);
  cudaStream_t stream = nullptr;
  void* plain = nullptr;
  void* pinned = nullptr;
  void* peer = nullptr;
};

}  // namespace
}  // namespace headrace::bench

int main(int argc, char** argv) {
  using namespace headrace;
  MPI_Init(&argc, &argv);
  shmem_init();
  if (shmem_n_pes() != 2 || shmemx_device() < 0) {
    fmt::print(stderr, "This needs two PEs and a GPU.\n");
    return 1;
  }
  bench::Bench bench;
  for (const std::uint64_t bytes : {std::uint64_t{8}, 4 * kKiB, 128 * kKiB, kMiB, 8 * kMiB, bench::kLargest})
    bench.run(bytes);
  shmem_finalize();
  return MPI_Finalize();
}
