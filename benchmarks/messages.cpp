// Messages between two ranks, beside their baselines. Usage: mpirun -n 2 headrace_message_benchmarks DEVICE [tuner]

#include <random>

#include "base/error.hpp"
#include "device/scratch.hpp"
#include "headrace/mpi.hpp"
#include "race.hpp"

namespace headrace::bench {
namespace {

constexpr std::uint64_t kSize = 64 * kMiB;

void run(const Device& device, bool with_tuner) {
  const Stream stream(device);
  const Communicator with_ipc = Communicator::attach(MPI_COMM_WORLD, device);
  const Communicator without_ipc = Communicator::attach(MPI_COMM_WORLD, device, {.ipc_bytes = 0});
  if (with_ipc.size() != 2) fail(Errc::invalid_argument, "it needs two ranks");
  const bool sender = with_ipc.rank() == 0;
  const Buffer buffer(device, kGiB);
  const device::Pinned<std::byte> pinned(device, kSize);
  std::generate_n(reinterpret_cast<std::uint64_t*>(pinned.data()), kSize / 8, std::mt19937_64(1));
  std::vector<std::byte> pageable(pinned.data(), pinned.data() + kSize);
  for (std::uint64_t offset = 0; offset < kGiB; offset += kSize) {
    stream.copy(buffer.span().subspan(offset, kSize), pinned.span());
  }
  stream.synchronize();

  // Every run ends in a barrier, so the clock stops when the bytes have arrived.
  const auto call = [&](const Communicator& ranks, std::uint64_t size, const TransferOptions& options = {}) {
    const Span span = buffer.span().subspan(0, size);
    return sender ? ranks.send_async(span, 1, 0, stream, options) : ranks.receive_async(span, 0, 0, stream, options);
  };
  const auto by_headrace = [&](const Communicator& ranks, std::uint64_t size, const TransferOptions& options = {}) {
    TransferReport report = call(ranks, size, options).wait();
    MPI_Barrier(MPI_COMM_WORLD);
    return report;
  };
  const auto by_mpi = [&](std::byte* host, bool staged) {
    const Span on_device = buffer.span().subspan(0, kSize);
    if (sender && staged) stream.copy(pinned.span(), on_device), stream.synchronize();
    sender ? MPI_Send(host, kSize, MPI_BYTE, 1, 0, MPI_COMM_WORLD)
           : MPI_Recv(host, kSize, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (!sender && staged) stream.copy(on_device, pinned.span()), stream.synchronize();
    MPI_Barrier(MPI_COMM_WORLD);
  };

  for (int i = 0; i < 20; ++i) by_headrace(without_ipc, kSize);
  std::vector<Rival> rivals{{"send_async", [&] { by_headrace(with_ipc, kSize); }},
                            {"send_async without IPC", [&] { by_headrace(without_ipc, kSize); }},
                            {"staged by hand, pinned", [&] { by_mpi(pinned.data(), true); }},
                            {"MPI between pinned buffers", [&] { by_mpi(pinned.data(), false); }},
                            {"MPI between pageable buffers", [&] { by_mpi(pageable.data(), false); }}};
  race(rivals, 7, 3);
  if (sender) report_rates(sized("From one rank's device to another's", kSize), rivals, kSize);

  for (const Communicator* ranks : {&with_ipc, &without_ipc}) {
    const std::string name =
        std::string(sender ? "send_async" : "receive_async") + (ranks == &with_ipc ? "" : " without IPC");
    time_calls(name, kGiB, true, [&](std::uint64_t size) { return call(*ranks, size); });
  }
  if (!with_tuner) return;
  std::vector<Route> routes{Route::pinned, Route::pipelined};
  if (device.backend().shares_host_memory()) routes.push_back(Route::mapped);
  // The ranks may not agree on the finalist, so the sender's is used.
  race_tuner("Messages without IPC", routes, kGiB, sender, [&](std::uint64_t size, TransferOptions options) {
    MPI_Bcast(&options, sizeof options, MPI_BYTE, 0, MPI_COMM_WORLD);
    return by_headrace(without_ipc, size, options);
  });
}

}  // namespace
}  // namespace headrace::bench

int main(int argc, char** argv) try {
  using namespace headrace;
  int threading = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &threading);
  if (argc < 2) fail(Errc::invalid_argument, "usage: mpirun -n 2 {} DEVICE [tuner]", argv[0]);
  bench::run(Device::open(argv[1]), argc > 2);
  MPI_Finalize();
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return MPI_Abort(MPI_COMM_WORLD, 1);
}
