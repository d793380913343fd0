#include "flow/run/tiers.hpp"

#include <algorithm>
#include <chrono>

#include "base/error.hpp"
#include "base/memory.hpp"
#include "device/backend.hpp"

namespace headrace::flow {
namespace {

bool is_gpu(const Device& device) { return device.backend().kind() == device::Kind::cuda; }

std::vector<Device> choose_devices(const std::vector<Device>& given, Ranks::Seat on_node) {
  constexpr std::size_t kMostDevices = 64;
  if (given.size() > kMostDevices) fail(Errc::unsupported, "an engine takes up to {} devices", kMostDevices);
  if (std::any_of(given.begin(), given.end(), is_gpu) && !std::all_of(given.begin(), given.end(), is_gpu)) {
    fail(Errc::invalid_argument, "an engine takes GPUs or the CPU, but not both, since they round differently");
  }
  if (!given.empty()) return given;
  try {
    return {Device::open(on_node.count == 1 ? "cuda"
                                            : fmt::format("cuda:{}", on_node.index % device::describe_gpus().size()))};
  } catch (const Error& error) {
    if (error.code() != Errc::no_device) throw;
    return {Device::open("cpu")};
  }
}

Budgets choose_budgets(const EngineOptions& options, const std::vector<Device>& devices, std::uint64_t free_disk,
                       std::uint64_t ranks) {
  if (options.device_memory.size() > 1 && options.device_memory.size() != devices.size()) {
    fail(Errc::invalid_argument, "{} budgets do not suit {} devices; give one, or one for each",
         options.device_memory.size(), devices.size());
  }
  const std::uint64_t free_host = spare_host_memory();
  Budgets budgets{.host_memory = std::min(options.host_memory.value_or(free_host / 4 / ranks), free_host),
                  .spill_space = std::min(options.spill_space.value_or(free_disk / 10 * 9 / ranks), free_disk)};
  for (std::size_t index = 0; index < devices.size(); ++index) {
    const Device& device = devices[index];
    const std::uint64_t sharers = std::count_if(devices.begin(), devices.end(),
                                                [&](const Device& other) { return other.name() == device.name(); });
    const std::uint64_t spare = device.backend().spare_memory();
    const std::uint64_t sharing_ranks =
        is_gpu(device) && ranks > 1 ? divide_up(ranks * devices.size() / sharers, device::describe_gpus().size())
                                    : ranks;
    const std::uint64_t usual = (is_gpu(device) ? spare / 5 * 4 : spare / 2) / sharers / sharing_ranks;
    // The host calls only half of what is free spare, which is caution that a stated budget overrides.
    const std::uint64_t most = is_gpu(device) ? spare : std::min(device.backend().unspent_budget(), free_host);
    const std::vector<std::uint64_t>& stated = options.device_memory;
    budgets.device_memory.push_back(stated.empty() ? usual
                                                   : std::min(stated[std::min(index, stated.size() - 1)], most));
  }
  return budgets;
}

}  // namespace

Tiers::Tiers(const EngineOptions& options, Ranks::Seat on_node)
    : devices_(choose_devices(options.devices, on_node)),
      spill_(options.spill_folder),
      budgets_(choose_budgets(options, devices_, spill_.free_bytes(), on_node.count)),
      arenas_(kHost) {
  const Device host = Device::open("cpu", {.threads = devices_.front().backend().workers().size()});
  while (streams_.size() < kHostLanes) streams_.emplace_back(host);
  arenas_.push_back(devices_.front().backend().make_arena(budgets_.host_memory, Memory::host));
  for (std::size_t index = 0; index < devices_.size(); ++index) {
    const Device& device = devices_[index];
    while (streams_.size() < count_lanes(index + 1)) streams_.emplace_back(device);
    const Stream& computing = streams_[lane_of(index, Work::compute)];
    kernels_.push_back(is_gpu(device) ? make_cuda_kernels(computing) : make_host_kernels(computing));
    arenas_.push_back(device.backend().make_arena(budgets_.device_memory[index], Memory::device));
    for (const Device& peer : devices_)
      linked_ = device.backend().open_to_peer(*arenas_.back(), peer.backend()) && linked_;
  }
}

bool Tiers::on_gpus() const { return is_gpu(devices_.front()); }

void Tiers::grow_to(std::span<const std::uint64_t> sizes) {
  spill_.grow_to(sizes[kSpill]);
  for (std::size_t tier = kHost; tier < arenas_.size(); ++tier) arenas_[tier]->grow_to(sizes[tier]);
}

void Tiers::shrink_to(std::span<const std::uint64_t> sizes) {
  spill_.shrink_to(sizes[kSpill]);
  for (std::size_t tier = kHost; tier < arenas_.size(); ++tier) arenas_[tier]->shrink_to(sizes[tier]);
}

Machine Tiers::survey() {
  Machine machine{.linked = linked_, .host_capacity = budgets_.host_memory, .spill_capacity = budgets_.spill_space};
  const double copying = std::min(3e9 * streams_.front().device().backend().workers().size(), 30e9);
  machine.channel_rates = {copying, copying, copying, 1.5e9, copying, 1.5e9};
  for (std::size_t device = 0; device < devices_.size(); ++device) {
    Processor& processor =
        machine.processors.emplace_back(Processor{devices_[device].name(), budgets_.device_memory[device]});
    kernels_[device]->estimate(processor);
    if (on_gpus()) time_link(device, processor);
    // Logical devices of one GPU have one link, however their timings of it scatter.
    const Processor& twin = *std::find_if(machine.processors.begin(), machine.processors.end(),
                                          [&](const Processor& each) { return each.name == processor.name; });
    for (const auto rate : {&Processor::upload_rate, &Processor::download_rate, &Processor::duplex_rate})
      processor.*rate = twin.*rate;
  }
  machine.processors.front().peer_rate = machine.processors.back().peer_rate;
  return machine;
}

void Tiers::time_link(std::size_t device, Processor& processor) {
  constexpr std::uint64_t kSize = 4 * kMiB;
  constexpr int kCopies = 8;
  if (std::min(budgets_.host_memory, processor.capacity) < 2 * kSize) return;
  arenas_[kHost]->grow_to(2 * kSize);
  arenas_[tier_of(device)]->grow_to(2 * kSize);
  const Stream& up = streams_[lane_of(device, Work::upload)];
  const Stream& down = streams_[lane_of(device, Work::download)];
  const auto rate = [&](const auto&... copies) {
    const auto start = std::chrono::steady_clock::now();
    for (int round = 0; round < kCopies; ++round) (copies(), ...);
    up.synchronize();
    down.synchronize();
    return sizeof...(copies) * kCopies * kSize /
           std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  const auto upload = [&] { up.copy(span({tier_of(device), 0}, kSize), span({kHost, 0}, kSize)); };
  const auto download = [&] { down.copy(span({kHost, kSize}, kSize), span({tier_of(device), kSize}, kSize)); };
  // A link that seemed slow would be given too few tiles.
  const auto best_rate = [&](const auto&... copies) {
    return std::max({rate(copies...), rate(copies...), rate(copies...), rate(copies...)});
  };
  processor.duplex_rate = best_rate(upload, download);
  processor.upload_rate = best_rate(upload);
  processor.download_rate = best_rate(download);
  processor.duplex_rate = std::max({processor.duplex_rate, processor.upload_rate, processor.download_rate});
  processor.peer_rate = processor.upload_rate;
  if (!linked_ || device == 0 || arenas_[tier_of(0)]->span().size() < kSize) return;
  const auto from_peer = [&] { up.copy(span({tier_of(device), 0}, kSize), span({tier_of(0), 0}, kSize)); };
  processor.peer_rate = best_rate(from_peer);
}

}  // namespace headrace::flow
