// The kernels on data that is already in device memory, beside the machine's own ceiling.
// Times are by the wall clock and end when the results are in the caller's hands.

#include <map>
#include <random>

#include <benchmark/benchmark.h>

#include "base/sizes.hpp"
#include "headrace/chunking.hpp"

namespace headrace {
namespace {

// Random bytes, none of them repeated, far larger than any cache.
struct Input {
  explicit Input(const Device& device) : stream(device), buffer(device, device.name() == "cpu" ? kGiB : 8 * kGiB) {
    std::mt19937_64 random(1);
    std::vector<std::uint64_t> words(8 * kMiB);
    for (std::uint64_t offset = 0; offset < buffer.size(); offset += 64 * kMiB) {
      const std::uint64_t mask = random();
      for (std::uint64_t& word : words) word = offset == 0 ? random() : word ^ mask;
      stream.copy(buffer.span().subspan(offset, 64 * kMiB), {words.data(), 64 * kMiB, Memory::host});
      stream.synchronize();
    }
  }

  Stream stream;
  Buffer buffer;
};

template <class Body>
void measure(benchmark::State& state, std::uint64_t bytes, const Body& body) {
  body();
  while (state.KeepRunning()) body();
  state.counters["GB/s"] = {static_cast<double>(bytes) / 1e9, benchmark::Counter::kIsIterationInvariantRate};
}

void chunk(benchmark::State& state, const Input& input, ChunkerKind kind) {
  Chunker chunker(input.stream, {kind});
  measure(state, input.buffer.size(), [&] {
    benchmark::DoNotOptimize(chunker.update(input.buffer.span()));
    benchmark::DoNotOptimize(chunker.finish());
  });
}

void gear_chunks(benchmark::State& state, const Input& input) { chunk(state, input, ChunkerKind::gear); }
void fixed_chunks(benchmark::State& state, const Input& input) { chunk(state, input, ChunkerKind::fixed); }

void one_blake3(benchmark::State& state, const Input& input) {
  Blake3 hasher(input.stream);
  measure(state, input.buffer.size(), [&] {
    hasher.update(input.buffer.span());
    benchmark::DoNotOptimize(hasher.finish());
  });
}

// Bytes read plus bytes written.
void ceiling_device_copy(benchmark::State& state, const Input& input) {
  const Buffer target(input.stream.device(), input.buffer.size() / 2);
  measure(state, input.buffer.size(), [&] {
    input.stream.copy(target.span(), input.buffer.span().subspan(0, target.size()));
    input.stream.synchronize();
  });
}

}  // namespace
}  // namespace headrace

int main(int argc, char** argv) {
  using namespace headrace;
  benchmark::Initialize(&argc, argv);
  std::map<std::string, Input> inputs;
  for (const DeviceInfo& device : list_devices().devices) {
    benchmark::AddCustomContext(device.name, device.model);
    for (const auto& [name, function] : {std::pair<std::string, decltype(&gear_chunks)>("gear_chunks", gear_chunks),
                                         {"fixed_chunks", fixed_chunks},
                                         {"one_blake3", one_blake3},

                                         {"ceiling_device_copy", ceiling_device_copy}}) {
      const auto run = [&inputs, device, function = function](benchmark::State& state) {
        function(state, inputs.try_emplace(device.name, Device::open(device.name)).first->second);
      };
      benchmark::RegisterBenchmark((device.name + '/' + name).c_str(), run)
          ->UseRealTime()
          ->Unit(benchmark::kMillisecond);
    }
  }
  benchmark::RunSpecifiedBenchmarks();
  benchmark::ClearRegisteredBenchmarks();
}
