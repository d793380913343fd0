#include "flow/run/accord.hpp"

#include "flow/graph/transcripts.hpp"

namespace headrace::flow {

void transcribe(auto& archive, Like<Processor> auto& it) {
  archive(it.name, it.capacity, it.upload_rate, it.download_rate, it.duplex_rate, it.peer_rate, it.memory_rate,
          it.flop_rates, it.latency);
}
void transcribe(auto& archive, Like<Machine> auto& it) { archive(it.processors, it.linked, it.host_capacity); }
void transcribe(auto& archive, Like<Resident> auto& it) { archive(it.value, it.place.tier, it.place.offset, it.rank); }
void transcribe(auto& archive, Like<Value> auto& it) { archive(it.bytes, it.origin, it.kept); }

Sizing join_machines(Ranks& ranks, Machine& machine, std::uint64_t tile_size) {
  const std::vector<Bytes> all = ranks.agree("machine", [&] { return pack(machine); });
  Sizing sizing{.host_memory = UINT64_MAX, .tile_size = tile_size, .devices = UINT64_MAX};
  machine.processors.clear();
  machine.rank = ranks.rank();
  for (std::uint32_t rank = 0; rank < all.size(); ++rank) {
    const auto other = unpack<Machine>(all[rank]);
    for (const Processor& processor : other.processors) machine.processors.emplace_back(processor).rank = rank;
    machine.linked = machine.linked && other.linked;
    sizing.host_memory = std::min(sizing.host_memory, other.host_capacity);
    sizing.devices = std::min(sizing.devices, other.processors.size());
  }
  sizing.device_memory = machine.least_capacity();
  return sizing;
}

std::vector<Resident> gather_residents(Ranks& ranks, const std::vector<Resident>& own) {
  if (ranks.size() == 1) return own;
  std::vector<Resident> all;
  for (const Bytes& each : ranks.agree("residents", [&] { return pack(own); })) {
    const auto more = unpack<std::vector<Resident>>(each);
    all.insert(all.end(), more.begin(), more.end());
  }
  return all;
}

std::uint64_t fingerprint(const Job& job) {
  Packer packer;
  for (const Item& item : job.items.all) {
    pack_node(packer, *item.node);
    packer(item.inputs, item.grid.tile(), item.kept() != nullptr ? item.kept()->number : 0);
  }
  packer(job.items.of_outputs, job.graph.values, job.graph.operands);
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(packer.bytes.data()), packer.bytes.size()});
}

}  // namespace headrace::flow
