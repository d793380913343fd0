// The planes codec on weights that are already in device memory: the CPU with one thread, and each GPU. Sizes are
// shares of the raw size, beside the entropy of the planes. Usage: headrace_codec_benchmarks [DEVICE]

#include "kernels/plane_coder.hpp"
#include "race.hpp"
#include "support/numbers.hpp"

namespace headrace::bench {
namespace {

using planes::kLargest;

// Chunks are coded apart, so repeating these changes nothing but the size.
constexpr std::uint64_t kPattern = 4 * kMiB;

struct Case {
  const char* name;
  std::uint32_t width;
  double drift;  // From the base; 0 for none.
};

Buffer tiled(const Stream& stream, const Bytes& pattern, std::uint64_t size) {
  Buffer buffer(stream.device(), size);
  stream.copy(buffer.span().subspan(0, kPattern), {pattern.data(), kPattern, Memory::host});
  for (std::uint64_t done = kPattern; done < size; done *= 2) {
    stream.copy(buffer.span().subspan(done, done), buffer.span().subspan(0, done));
  }
  stream.synchronize();
  return buffer;
}

void measure(const std::string& device, const Case& each) {
  const Stream stream(Device::open(device, {.threads = 1}));
  const std::uint64_t size = device == "cpu" ? 64 * kMiB : kGiB;
  const Bytes now = test::weights(kPattern, each.width, each.drift);
  const Bytes before = test::weights(kPattern, each.width);
  const Buffer chunks = tiled(stream, now, size);
  const Buffer bases = tiled(stream, before, size);
  const Buffer scratch(stream.device(), size);
  const Buffer stored(stream.device(), size);
  const auto coder = kernels::PlaneCoder::make(stream, size / kLargest);

  std::vector<kernels::EncodeTask> encodings;
  for (std::uint64_t at = 0; at < size; at += kLargest) {
    encodings.push_back(
        {chunks.span().data() + at, each.drift != 0 ? bases.span().data() + at : nullptr, kLargest, each.width});
  }
  std::vector<kernels::DecodeTask> decodings;
  std::uint64_t total = 0;
  for (const planes::Encoded& result : coder->encode(encodings, scratch.span(), stored.span())) {
    const std::uint64_t at = decodings.size() * kLargest;
    decodings.push_back(
        {stored.span().data() + total, result.coding == planes::Coding::delta ? bases.span().data() + at : nullptr,
         scratch.span().data() + at, result.size, kLargest, result.coding == planes::Coding::raw ? 0 : each.width});
    total += result.size;
  }
  std::vector<Rival> rivals{{"encode", [&] { (void)coder->encode(encodings, scratch.span(), stored.span()); }},
                            {"decode", [&] { coder->decode(decodings); }}};
  race(rivals, 3, 3);
  const std::string table = fmt::format("{} on {}", each.name, device);
  report_rates(table, rivals, size);
  report(table, "size", "of the raw size", {static_cast<double>(total) / static_cast<double>(size)});
  report(table, "entropy", "of the raw size",
         {test::plane_entropy(now, each.width, decodings[0].base != nullptr ? ByteView(before) : ByteView())});
}

}  // namespace
}  // namespace headrace::bench

int main(int argc, char** argv) {
  using namespace headrace;
  for (const DeviceInfo& device : list_devices().devices) {
    for (const bench::Case& each : {bench::Case{"float8", 1, 0},
                                    {"bfloat16", 2, 0},
                                    {"bfloat16 delta", 2, 0.01},
                                    {"bfloat16 small delta", 2, 1e-4},
                                    {"float32", 4, 0},
                                    {"float32 delta", 4, 1e-3},
                                    {"float64", 8, 0},
                                    {"float64 delta", 8, 1e-6}}) {
      if (argc == 1 || device.name == argv[1]) bench::measure(device.name, each);
    }
  }
}
