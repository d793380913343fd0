// Segment digests and window boundaries: in GPU memory, from host memory, and without each of StoreGPU's optimisations,
// beside the CPU and the link. Times are by the wall clock, and end when the results are where the row says. Before any
// is timed, the GPU's results are compared with the CPU's.
//
//   headrace_digest_benchmarks [SIZE]

#include <bit>
#include <random>

#include "base/error.hpp"
#include "base/shares.hpp"
#include "device/scratch.hpp"
#include "digests/untuned.hpp"
#include "kernels/cutter.hpp"
#include "kernels/digests/host/serial.hpp"
#include "race.hpp"

namespace headrace::bench {
namespace {

constexpr std::uint64_t kSegment = 4096;
constexpr int kTurns = 5;

std::string name_of(DigestKind kind) {
  return kind == DigestKind::md5 ? "MD5" : kind == DigestKind::sha1 ? "SHA-1" : "SHA-256";
}

ChunkerOptions by_windows(DigestKind kind) { return {.kind = ChunkerKind::window, .window = {.hash = kind}}; }

void require(bool same, std::string_view what) {
  if (!same) fail(Errc::device_failure, "{} differ", what);
}

void run(const std::string& title, std::vector<Rival> rivals, std::uint64_t bytes, int burst = 1) {
  race(rivals, kTurns, burst, burst > 1);
  report_rates(sized(title, bytes), rivals, bytes);
}

std::vector<Chunk> cut(Chunker& chunker, ConstSpan bytes) {
  std::vector<Chunk> chunks = chunker.update(bytes);
  for (const Chunk& chunk : chunker.finish()) chunks.push_back(chunk);
  return chunks;
}

// The chunker's first half: brings every candidate to the host, and neither cuts nor hashes chunks.
class CandidateCounter {
 public:
  CandidateCounter(const Stream& stream, DigestKind kind)
      : stream_(stream),
        kind_(kind),
        slice_size_(std::bit_floor(kernels::make_scanner(stream, by_windows(kind))->slice_size())) {}

  std::uint64_t count(ConstSpan bytes) {
    const WindowOptions window;
    const auto slice = [&](std::uint64_t at) {
      return bytes.subspan(at, std::min(slice_size_ + window.size - window.step, bytes.size() - at));
    };
    while (scanners_.size() * slice_size_ < bytes.size())
      scanners_.push_back(kernels::make_scanner(stream_, by_windows(kind_)));
    for (std::uint64_t at = 0; at < bytes.size(); at += slice_size_) scanners_[at / slice_size_]->start(slice(at), at);
    std::uint64_t found = 0;
    for (std::uint64_t at = 0; at < bytes.size(); at += slice_size_) {
      kernels::Scanner& scanner = *scanners_[at / slice_size_];
      const std::uint64_t end = slice(at).size();
      for (std::uint64_t next = window.size - 1; (next = scanner.first_candidate(next, end)) < end; ++next) ++found;
    }
    return found;
  }

 private:
  const Stream& stream_;
  const DigestKind kind_;
  const std::uint64_t slice_size_;
  std::vector<std::unique_ptr<kernels::Scanner>> scanners_;
};

// The paper's baseline: a library call for each window.
std::uint64_t count_with_openssl(DigestKind kind, ConstSpan bytes) {
  const WindowOptions window;
  digests::Serial serial(kind);
  std::uint64_t found = 0;
  for (std::uint64_t at = 0; at + window.size <= bytes.size(); at += window.step) {
    serial.update({bytes.data() + at, window.size});
    found += load<std::uint32_t>(serial.finish().bytes.data()) % (1U << window.bits) == 0 ? 1 : 0;
  }
  return found;
}

class Host {
 public:
  explicit Host(std::uint64_t size) : memory_(cores_.device(), size), digests_(size / kSegment * 32) {
    auto* words = reinterpret_cast<std::uint64_t*>(memory_.span().data());
    in_shares(cores_.device().backend().workers(), size / 8, kMiB, [&](std::size_t first, std::size_t end) {
      std::generate(words + first, words + end, std::mt19937_64(first));
    });
  }

  [[nodiscard]] ConstSpan bytes() const { return {memory_.span().data(), memory_.size(), Memory::host}; }
  [[nodiscard]] const Stream& cores() const { return cores_; }

  ByteView segments(DigestKind kind, ConstSpan bytes, const Stream& stream) {
    const Span digests(digests_.data(), bytes.size() / kSegment * digest_size(kind), Memory::host);
    digest_segments(kind, bytes, kSegment, digests, stream);
    return {digests.data(), digests.size()};
  }

  void measure() {
    const Stream core(Device::open("cpu", {.threads = 1}));
    for (const Stream* stream : {&core, &cores_}) {
      const unsigned threads = stream->device().backend().workers().size();
      const ConstSpan part = bytes().subspan(0, std::min(memory_.size(), threads * 64 * kMiB));
      std::vector<Rival> rivals;
      for (const DigestKind kind : {DigestKind::md5, DigestKind::sha1, DigestKind::sha256}) {
        rivals.push_back({name_of(kind) + " segments", [=, this] { segments(kind, part, *stream); }});
      }
      for (const DigestKind kind : {DigestKind::md5, DigestKind::sha1}) {
        const auto counter = std::make_shared<CandidateCounter>(*stream, kind);
        const auto chunker = std::make_shared<Chunker>(*stream, by_windows(kind));
        rivals.push_back({name_of(kind) + " window boundaries", [=] { counter->count(part); }});
        rivals.push_back({name_of(kind) + " window chunks", [=] { cut(*chunker, part); }});
      }
      run(fmt::format("CPU, {} of its threads", threads), rivals, part.size());
    }
    const ConstSpan little = bytes().subspan(0, 2 * kMiB);
    std::vector<Rival> rivals;
    for (const DigestKind kind : {DigestKind::md5, DigestKind::sha1}) {
      require(count_with_openssl(kind, little) == CandidateCounter(core, kind).count(little), "OpenSSL's candidates");
      rivals.push_back({name_of(kind) + " window boundaries", [=] { count_with_openssl(kind, little); }});
    }
    run("CPU, one thread that calls OpenSSL for each window", rivals, little.size());
  }

 private:
  const Stream cores_{Device::open("cpu")};
  const Buffer memory_;
  Bytes digests_;
};

class Gpu {
 public:
  explicit Gpu(Host& host)
      : host_(host),
        size_(host.bytes().size()),
        stream_(Device::open("cuda", {.pinned_bytes = 2 * size_ + 2 * kGiB})),
        resident_(stream_.device(), size_),
        pinned_(stream_.device(), size_),
        digests_(stream_.device(), size_ / kSegment * 32),
        pinned_digests_(stream_.device(), digests_.size()) {
    fill_pinned();
    upload(pinned_.span());
  }

  void measure_segments() {
    std::vector<ConstSpan> messages;
    for (std::uint64_t at = 0; at < size_; at += kSegment)
      messages.emplace_back(resident_.span().subspan(at, kSegment));
    std::vector<Rival> rivals;
    for (const DigestKind kind : {DigestKind::md5, DigestKind::sha1, DigestKind::sha256}) {
      const ByteView expected = host_.segments(kind, host_.bytes(), host_.cores());
      for (const ConstSpan from : {ConstSpan(resident_.span()), ConstSpan(pinned_.span()), host_.bytes()}) {
        std::fill_n(pinned_digests_.data(), pinned_digests_.size(), std::byte{});
        segments(kind, from);
        require(std::equal(expected.begin(), expected.end(), pinned_digests_.data()), "the GPU's digests");
      }
      rivals.push_back({name_of(kind) + ", left on the GPU",
                        [=, this] { digest_segments(kind, resident_.span(), kSegment, room(kind), stream_); }});
      rivals.push_back({name_of(kind) + ", brought to the host", [=, this] { segments(kind, resident_.span()); }});
      rivals.push_back({name_of(kind) + ", unaligned input", [=, this] {
                          digest_segments(kind, resident_.span().subspan(1), kSegment, room(kind), stream_);
                        }});
      rivals.push_back(
          {name_of(kind) + ", as a batch of spans", [&, kind] { digest_batch(kind, messages, room(kind), stream_); }});
      if (kind == DigestKind::sha256) continue;
      const auto tree = std::make_shared<Digester>(stream_, kind, kSegment);
      rivals.push_back({name_of(kind) + " tree", [=, this] {
                          tree->update(resident_.span());
                          tree->finish();
                        }});
    }
    run("Segment digests in GPU memory", rivals, size_, 2);
  }

  void measure_windows() {
    std::vector<Rival> rivals;
    for (const DigestKind kind : {DigestKind::md5, DigestKind::sha1}) {
      const auto counter = std::make_shared<CandidateCounter>(stream_, kind);
      const auto chunker = std::make_shared<Chunker>(stream_, by_windows(kind));
      Chunker on_cpu(host_.cores(), by_windows(kind));
      require(cut(*chunker, resident_.span()) == cut(on_cpu, host_.bytes()), "the GPU's chunks");
      rivals.push_back({name_of(kind) + " boundaries", [=, this] { counter->count(resident_.span()); }});
      rivals.push_back({name_of(kind) + " chunks, with their hashes", [=, this] { cut(*chunker, resident_.span()); }});
    }
    const auto other = std::make_shared<Chunker>(stream_, ChunkerOptions{ChunkerKind::window, 0, {48}});
    rivals.push_back({"MD5 chunks, windows of 48 bytes", [=, this] { cut(*other, resident_.span()); }});
    run("Windows in GPU memory", rivals, size_, 2);
  }

  void measure_from_host() {
    for (const ConstSpan from : {ConstSpan(pinned_.span()), host_.bytes()}) {
      std::vector<Rival> rivals{{"the link: one pinned copy", [&] { upload(pinned_.span()); }}};
      if (from.data() != pinned_.data())
        rivals.push_back({"all cores' memcpy to pinned memory", [&] { fill_pinned(); }});
      for (const DigestKind kind : {DigestKind::md5, DigestKind::sha1, DigestKind::sha256}) {
        rivals.push_back({name_of(kind) + " segments", [=, this] { segments(kind, from); }});
        if (kind == DigestKind::sha256) continue;
        const auto chunker = std::make_shared<Chunker>(stream_, by_windows(kind));
        cut(*chunker, from);
        rivals.push_back({name_of(kind) + " window chunks", [=] { cut(*chunker, from); }});
      }
      run(fmt::format("From {} host memory and back", from.data() == pinned_.data() ? "pinned" : "pageable"), rivals,
          size_);
    }
  }

  void measure_optimisations() {
    const Span digests = room(DigestKind::md5);
    const ByteView expected = host_.segments(DigestKind::md5, host_.bytes(), host_.cores());
    const auto with = [&](Layout layout) {
      md5_segments(layout, resident_.span(), kSegment, digests, stream_);
      stream_.synchronize();
    };
    for (const Layout layout : {Layout::conflicting_banks, Layout::no_shared_memory}) {
      stream_.copy(digests, resident_.span().subspan(0, digests.size()));
      with(layout);
      stream_.copy(pinned_digests_.span(), digests_.span());
      stream_.synchronize();
      require(std::equal(expected.begin(), expected.end(), pinned_digests_.data()), "the digests of another layout");
    }
    run("Shared-memory layout, MD5 segments in GPU memory",
        {{"padded rows, as shipped",
          [&] { digest_segments(DigestKind::md5, resident_.span(), kSegment, digests, stream_); }},
         {"rows whose banks conflict", [&] { with(Layout::conflicting_banks); }},
         {"no shared memory", [&] { with(Layout::no_shared_memory); }}},
        size_, 2);

    const ConstSpan part = host_.bytes().subspan(0, std::min(size_, kGiB));
    run("Pinned memory, MD5 segments from the host",
        {{"pinned input", [&] { segments(DigestKind::md5, pinned_.span().subspan(0, part.size())); }},
         {"through pinned slots, as shipped", [&] { segments(DigestKind::md5, part); }},
         {"no pinned memory", [&] { segments(DigestKind::md5, upload(part)); }}},
        part.size());

    measure_reduced_output();
  }

 private:
  [[nodiscard]] Span room(DigestKind kind) const {
    return digests_.span().subspan(0, size_ / kSegment * digest_size(kind));
  }

  void segments(DigestKind kind, ConstSpan from) {
    const Span to = pinned_digests_.span().subspan(0, from.size() / kSegment * digest_size(kind));
    digest_segments(kind, from, kSegment, to, stream_);
  }

  void fill_pinned() {
    in_shares(stream_.device().backend().workers(), size_, kMiB, [&](std::size_t first, std::size_t end) {
      std::copy(host_.bytes().data() + first, host_.bytes().data() + end, pinned_.data() + first);
    });
  }

  ConstSpan upload(ConstSpan from) {
    const Span to = resident_.span().subspan(0, from.size());
    stream_.copy(to, from);
    stream_.synchronize();
    return to;
  }

  // The host's search through every digest is left off the clock, in favour of the unreduced form.
  void measure_reduced_output() {
    const std::uint64_t size = std::min(size_ / 2, 256 * kMiB);
    const Buffer every(stream_.device(), 4 * size);
    const device::Pinned<std::uint32_t> words(stream_.device(), size);
    const auto bring_every_digest = [&] {
      md5_windows(resident_.span().subspan(0, 2 * size), every.span(), stream_);
      stream_.copy(words.span(), every.span());
      stream_.synchronize();
    };
    CandidateCounter counter(stream_, DigestKind::md5);
    const ConstSpan part = resident_.span().subspan(0, size + 16);
    bring_every_digest();
    std::uint64_t found = 0;
    for (std::uint64_t i = 0; i < words.size(); i += 4) found += words[i] % (1U << WindowOptions().bits) == 0 ? 1 : 0;
    require(found == counter.count(part), "the candidates among all digests");
    run("Reduced output, MD5 windows in GPU memory",
        {{"candidates, as shipped", [&] { counter.count(part); }}, {"every window's digest", bring_every_digest}}, size,
        2);
  }

  Host& host_;
  const std::uint64_t size_;
  const Stream stream_;
  const Buffer resident_;
  const device::Pinned<std::byte> pinned_;
  const Buffer digests_;
  const device::Pinned<std::byte> pinned_digests_;
};

}  // namespace
}  // namespace headrace::bench

int main(int argc, char** argv) try {
  using namespace headrace;
  bench::Host host(round_up(std::max(argc > 1 ? parse_size(argv[1]) : 4 * kGiB, kMiB), 2 * kMiB));
  host.measure();
  if (!list_devices().why_no_gpu.empty()) return 0;
  bench::Gpu gpu(host);
  gpu.measure_segments();
  gpu.measure_windows();
  gpu.measure_from_host();
  gpu.measure_optimisations();
} catch (const headrace::Error& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
