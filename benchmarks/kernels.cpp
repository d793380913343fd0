// The kernels on data that is already in device memory, beside the machine's own ceiling. Times are by the wall clock,
// and end when the results are in the caller's hands. Usage: headrace_kernel_benchmarks [DEVICE]

#include <random>
#include <thread>

#include "base/threads.hpp"
#include "headrace/chunking.hpp"
#include "race.hpp"

namespace headrace::bench {
namespace {

// Random bytes, none of them repeated, far larger than any cache.
Buffer make_noise(const Stream& stream) {
  Buffer buffer(stream.device(), stream.device().name() == "cpu" ? kGiB : 8 * kGiB);
  std::mt19937_64 random(1);
  std::vector<std::uint64_t> words(8 * kMiB);
  for (std::uint64_t offset = 0; offset < buffer.size(); offset += 64 * kMiB) {
    const std::uint64_t mask = random();
    for (std::uint64_t& word : words) word = offset == 0 ? random() : word ^ mask;
    stream.copy(buffer.span().subspan(offset, 64 * kMiB), {words.data(), 64 * kMiB, Memory::host});
    stream.synchronize();
  }
  return buffer;
}

// The host device's own copies take one thread, which is no ceiling.
void fill_from(Span to, ConstSpan from, const Stream& stream) {
  if (stream.device().name() != "cpu") {
    stream.copy(to, from.subspan(0, to.size()));
    return stream.synchronize();
  }
  const std::uint64_t share = to.size() / usable_cores();
  std::vector<std::jthread> threads;
  for (std::uint64_t at = 0; at < to.size(); at += share) {
    threads.emplace_back([=] { std::copy_n(from.data() + at, std::min(share, to.size() - at), to.data() + at); });
  }
}

void measure(const Device& device) {
  const Stream stream(device);
  const Buffer input = make_noise(stream);
  const Buffer half(device, input.size() / 2);
  Chunker gear(stream, {ChunkerKind::gear});
  Chunker fixed(stream, {ChunkerKind::fixed});
  Blake3 blake3(stream);
  const auto consume = [&](auto& hasher) {
    hasher.update(input.span());
    hasher.finish();
  };
  std::vector<Rival> rivals{
      {"gear cuts and chunk hashes", [&] { consume(gear); }},
      {"fixed cuts and chunk hashes", [&] { consume(fixed); }},
      {"one BLAKE3", [&] { consume(blake3); }},
      {"ceiling: a copy's reads plus writes", [&] { fill_from(half.span(), input.span(), stream); }}};
  race(rivals, 5, device.name() == "cpu" ? 1 : 9);
  report_rates(sized("In the memory of " + device.name(), input.size()), rivals, input.size());
}

}  // namespace
}  // namespace headrace::bench

int main(int argc, char** argv) {
  using namespace headrace;
  for (const DeviceInfo& device : list_devices().devices) {
    if (argc == 1 || device.name == argv[1]) bench::measure(Device::open(device.name));
  }
}
