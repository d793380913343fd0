// The Bloom filter, Reed-Solomon and ChaCha20-Poly1305 on every device, beside its own copy. Times are by the wall
// clock, around the public call. Every device works on the same bytes, and the run fails unless their results are
// equal.

#include <cstring>
#include <map>

#include "base/error.hpp"
#include "headrace/bloom.hpp"
#include "headrace/chunking.hpp"
#include "headrace/cipher.hpp"
#include "headrace/erasure.hpp"
#include "kernels/codes/reference/false_positives.hpp"
#include "race.hpp"

namespace headrace::bench {
namespace {

constexpr int kTurns = 5;

// The hash of each result, from the first device that gave it.
using Results = std::map<std::string, Digest>;

class Contest {
 public:
  Contest(const Device& device, std::uint64_t size, Results& results)
      : stream_(device),
        size_(size),
        table_(sized("In the memory of " + device.name(), size)),
        input_(device, size),
        output_(device, size),
        results_(results) {
    // Key stream is noise that every device can make quickly, and alike.
    const std::vector<std::byte> zeros(kMiB);
    const Span first = output_.span().subspan(0, kMiB);
    stream_.copy(first, {zeros.data(), kMiB, Memory::host});
    std::vector<CipherMessage> messages;
    for (std::uint64_t at = 0; at < size; at += kMiB) {
      messages.push_back({nonce_of(at), first, input_.span().subspan(at, kMiB)});
    }
    seal({1}, messages);
  }

  void copy() {
    measure("copy of the same bytes", "GB/s", size_, [&] {
      stream_.copy(output_.span(), input_.span());
      stream_.synchronize();
    });
  }

  // The input is the hashes that are asked about, none of which was inserted.
  void bloom() {
    const std::uint64_t count = size_ / sizeof(Digest);
    const Span answers = output_.span().subspan(0, count);
    BloomFilter filter(stream_, size_ / 4);
    // Four sets of hashes, each the encryption of the last, give the filter two bytes for each.
    const std::vector<CipherMessage> again = messages_of(cut(ChunkerKind::fixed, kMiB), output_.span(), output_.span());
    stream_.copy(output_.span(), input_.span());
    for (std::uint8_t set = 0; set < kSets; ++set) {
      seal({2, set}, again);
      filter.insert(output_.span());
    }
    const std::string title = fmt::format("Bloom, {}", format_size(filter.bits().size()));
    measure(title + ": insert", "billion/s", count, [&] { filter.insert(output_.span()); });
    agree("filter", filter.bits());
    measure(title + ": query", "billion/s", count, [&] { filter.query(input_.span(), answers); });
    agree("answers", answers);

    std::vector<std::uint8_t> passed(count);
    stream_.copy({passed.data(), count, Memory::host}, answers);
    stream_.synchronize();
    const double load = static_cast<double>(kSets * count) * 32 / static_cast<double>(filter.bits().size());
    report(table_, "false positives", "%", {100.0 * std::count(passed.begin(), passed.end(), 1) / count});
    report(table_, "false positives by the formula", "%", {100 * reference::false_positives(load)});
  }

  void erasure(const std::string& title, Span input, Span output, std::uint64_t stripe) {
    std::vector<Span> stripes;
    stripes.reserve(14);
    for (unsigned i = 0; i < 14; ++i) stripes.push_back((i < 10 ? input : output).subspan(i % 10 * stripe, stripe));
    const std::vector<ConstSpan> data(stripes.begin(), stripes.begin() + 10);
    ReedSolomon code(stream_, 10, 4);
    measure(title + ": encode", "GB/s", 10 * stripe, [&] { code.encode(data, std::span(stripes).subspan(10)); });
    agree(title, output.subspan(0, 4 * stripe));

    const std::array<unsigned, 4> missing = {0, 3, 5, 9};
    for (unsigned i = 0; i < missing.size(); ++i) stripes[missing[i]] = output.subspan((4 + i) * stripe, stripe);
    measure(title + ": rebuild 4", "GB/s", 10 * stripe, [&] { code.rebuild(stripes, missing); });
    for (const unsigned index : missing) {
      if (hash(stripes[index]) != hash(data[index])) fail(Errc::damaged, "{} rebuilt the wrong bytes", title);
    }
  }

  void erasure() {
    erasure("10+4", input_.span(), output_.span(), aligned_stripe());
    erasure("10+4, odd addresses", input_.span(), output_.span(), aligned_stripe() - 1);
  }

  void cipher(const std::string& title, const std::vector<Chunk>& chunks, Span plain, Span sealed) {
    const std::uint64_t bytes = chunks.back().offset + chunks.back().size;
    const std::vector<CipherMessage> sealing = messages_of(chunks, plain, sealed);
    const std::vector<CipherMessage> opening = messages_of(chunks, sealed, plain);
    measure(title + ": seal", "GB/s", bytes, [&] { seal({3}, sealing); });
    agree(title, sealed);
    agree(title + ", tags", {tags_.data(), tags_.size() * sizeof(CipherTag), Memory::host});
    measure(title + ": open", "GB/s", bytes, [&] {
      if (!cipher_.open({3}, opening, tags_).empty()) fail(Errc::damaged, "{} failed their tags", title);
    });
    agree("input", plain);
  }

  void cipher() {
    agree("input", input_.span());
    cipher("gear chunks", cut(ChunkerKind::gear), input_.span(), output_.span());
    cipher("4 KiB messages", cut(ChunkerKind::fixed, 4 * kKiB), input_.span(), output_.span());
    cipher("one message of " + format_size(size_ / 8), {{0, size_ / 8}}, input_.span(), output_.span());
  }

  void from_host_memory() {
    std::vector<std::byte> bytes(2 * size_);
    const Span input(bytes.data(), size_, Memory::host);
    const Span output(bytes.data() + size_, size_, Memory::host);
    stream_.copy(input, input_.span());
    table_ = sized("From and to pageable host memory, on " + stream_.device().name(), size_);
    erasure("10+4", input, output, aligned_stripe());
    cipher("gear chunks", cut(ChunkerKind::gear), input, output);
  }

 private:
  static constexpr std::uint8_t kSets = 4;

  [[nodiscard]] std::uint64_t aligned_stripe() const { return size_ / 10 / 4096 * 4096; }

  static CipherNonce nonce_of(std::uint64_t offset) {
    CipherNonce nonce{};
    std::memcpy(nonce.data(), &offset, sizeof offset);
    return nonce;
  }

  static std::vector<CipherMessage> messages_of(const std::vector<Chunk>& chunks, ConstSpan from, Span to) {
    std::vector<CipherMessage> messages;
    messages.reserve(chunks.size());
    for (const Chunk& chunk : chunks) {
      messages.push_back(
          {nonce_of(chunk.offset), from.subspan(chunk.offset, chunk.size), to.subspan(chunk.offset, chunk.size)});
    }
    return messages;
  }

  void measure(const std::string& name, const char* unit, std::uint64_t amount, std::function<void()> run) const {
    std::vector<Rival> alone{{name, std::move(run)}};
    race(alone, 1, kTurns);
    report_rates(table_, alone, amount, unit);
  }

  std::vector<Chunk> cut(ChunkerKind kind, std::uint64_t size = 64 * kKiB) {
    Chunker chunker(stream_, {kind, size});
    std::vector<Chunk> chunks = chunker.update(input_.span());
    for (const Chunk& chunk : chunker.finish()) chunks.push_back(chunk);
    return chunks;
  }

  void seal(const CipherKey& key, const std::vector<CipherMessage>& messages) {
    tags_.resize(messages.size());
    cipher_.seal(key, messages, tags_);
  }

  Digest hash(ConstSpan bytes) { return blake3_batch({&bytes, 1}, stream_)[0]; }

  void agree(const std::string& name, ConstSpan result) {
    const Digest digest = hash(result);
    if (results_.try_emplace(name, digest).first->second != digest) fail(Errc::damaged, "results differ: {}", name);
  }

  Stream stream_;
  std::uint64_t size_;
  std::string table_;
  Buffer input_;
  Buffer output_;
  Results& results_;
  ChaCha20Poly1305 cipher_{stream_};
  std::vector<CipherTag> tags_;
};

void run(std::uint64_t size, const std::string& only) {
  Results results;
  Results host_results;
  for (const DeviceInfo& info : list_devices().devices) {
    if (!only.empty() && info.name != only) continue;
    const Device device = Device::open(info.name);
    Contest contest(device, size, results);
    contest.copy();
    contest.bloom();
    contest.erasure();
    contest.cipher();
    Contest(device, round_up(size / 8, kMiB), host_results).from_host_memory();
  }
}

}  // namespace
}  // namespace headrace::bench

int main(int argc, char** argv) {
  using namespace headrace;
  try {
    bench::run(round_up(std::max(parse_size(argc > 1 ? argv[1] : "4GiB"), kMiB), kMiB), argc > 2 ? argv[2] : "");
  } catch (const Error& error) {
    fmt::print(stderr, "{}\nUsage: headrace_code_benchmarks [SIZE [DEVICE]]\n", error.what());
    return 1;
  }
}
