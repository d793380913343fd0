// StoreGPU's experiment. Starts a program, stops it now and then to copy its memory as a checkpointer would, and finds
// how much of each image lies in chunks of the one before, and how fast. Images are in pageable host memory, so the
// GPU's times include the copies.
//
//   headrace_image_benchmarks SECONDS_BETWEEN_IMAGES PROGRAM [ARGUMENT...]

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <set>
#include <sstream>
#include <thread>

#include "base/error.hpp"
#include "base/file.hpp"
#include "headrace/chunking.hpp"
#include "race.hpp"

namespace headrace::bench {
namespace {

constexpr std::size_t kImages = 6;
constexpr std::uint64_t kSegment = 4096;

class Program {
 public:
  explicit Program(char** words) {
    posix_spawn_file_actions_t actions;
    ::posix_spawn_file_actions_init(&actions);
    ::posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    const int error = ::posix_spawnp(&id_, words[0], &actions, nullptr, words, environ);
    ::posix_spawn_file_actions_destroy(&actions);
    if (error != 0) fail_system("start", words[0], error);
  }
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() {
    if (ended_) return;
    ::kill(id_, SIGKILL);
    ::waitpid(id_, nullptr, 0);
  }

  // Its writable mappings, end to end. Nothing once it has ended.
  std::optional<Bytes> take_image() {
    int status = 0;
    ::kill(id_, SIGSTOP);
    ended_ = ::waitpid(id_, &status, WUNTRACED) != id_ || !WIFSTOPPED(status);
    if (ended_) return std::nullopt;
    const PosixFile memory = PosixFile::open(fmt::format("/proc/{}/mem", id_), O_RDONLY);
    std::ifstream maps(fmt::format("/proc/{}/maps", id_));
    Bytes image;
    for (std::string line; std::getline(maps, line);) {
      std::uint64_t begin = 0;
      std::uint64_t end = 0;
      char dash = 0;
      std::string access;
      std::istringstream(line) >> std::hex >> begin >> dash >> end >> access;
      if (!access.starts_with("rw")) continue;
      image.resize(image.size() + (end - begin));
      memory.read_at(begin, std::span(image).last(end - begin));
    }
    ::kill(id_, SIGCONT);
    return image;
  }

 private:
  pid_t id_ = 0;
  bool ended_ = false;
};

using Method = std::function<std::vector<Chunk>(ConstSpan)>;

// The paper's fixed blocks, each named by its MD5.
Method md5_segments(const Stream& stream) {
  return [stream](ConstSpan image) {
    constexpr std::uint64_t kSize = digest_size(DigestKind::md5);
    std::vector<Chunk> chunks(image.size() / kSegment);
    std::vector<std::uint8_t> digests(chunks.size() * kSize);
    digest_segments(DigestKind::md5, image, kSegment, {digests.data(), digests.size(), Memory::host}, stream);
    for (std::size_t i = 0; i < chunks.size(); ++i) {
      chunks[i] = {i * kSegment, kSegment};
      std::copy_n(&digests[i * kSize], kSize, chunks[i].hash.bytes.begin());
    }
    return chunks;
  };
}

Method chunker(const Stream& stream, const ChunkerOptions& options) {
  return [chunker = std::make_shared<Chunker>(stream, options)](ConstSpan image) {
    std::vector<Chunk> chunks = chunker->update(image);
    for (const Chunk& chunk : chunker->finish()) chunks.push_back(chunk);
    return chunks;
  };
}

std::vector<std::pair<std::string, Method>> methods(const Stream& stream) {
  return {{"fixed 4 KiB, MD5", md5_segments(stream)},
          {"fixed 64 KiB", chunker(stream, {ChunkerKind::fixed})},
          {"window, MD5", chunker(stream, {ChunkerKind::window})},
          {"window, SHA-1", chunker(stream, {ChunkerKind::window, 0, {.hash = DigestKind::sha1}})},
          {"gear", chunker(stream, {ChunkerKind::gear})}};
}

ConstSpan span_of(const Bytes& image) { return {image.data(), image.size(), Memory::host}; }

// Memory that was never touched matches by any method, so the second figure leaves out chunks of zeros.
void report_similarity(const std::string& name, const Method& method, const std::vector<Bytes>& images) {
  double all = 0;
  double shared = 0;
  double zeros = 0;
  double shared_zeros = 0;
  std::uint64_t count = 0;
  std::set<Digest> before;
  for (const Bytes& image : images) {
    std::set<Digest> now;
    for (const Chunk& chunk : method(span_of(image))) {
      now.insert(chunk.hash);
      if (&image == images.data()) continue;
      const ByteView bytes = std::span(image).subspan(chunk.offset, chunk.size);
      const bool zero = std::all_of(bytes.begin(), bytes.end(), [](std::byte byte) { return byte == std::byte{}; });
      const auto size = static_cast<double>(chunk.size);
      ++count;
      all += size;
      zeros += zero ? size : 0;
      shared += before.contains(chunk.hash) ? size : 0;
      shared_zeros += zero && before.contains(chunk.hash) ? size : 0;
    }
    before = std::move(now);
  }
  const std::string table = "Found in the image before, by " + name;
  report(table, "of all bytes", "%", {100 * shared / all});
  report(table, "of those outside chunks of zeros", "%", {100 * (shared - shared_zeros) / (all - zeros)});
  report(table, "mean chunk", "KiB", {all / static_cast<double>(count * kKiB)});
}

void measure(const std::string& title, const Device& device, std::span<const Bytes> images) {
  std::uint64_t bytes = 0;
  for (const Bytes& image : images) bytes += image.size();
  std::vector<Rival> rivals;
  for (const auto& [name, method] : methods(Stream(device))) {
    rivals.push_back({name, [&images, method = method] {
                        for (const Bytes& image : images) method(span_of(image));
                      }});
    method(span_of(images.back()));
  }
  race(rivals, 3, 1, false);
  report_rates(sized(title, bytes), rivals, bytes);
}

std::vector<Bytes> take_images(double seconds, char** words) {
  Program program(words);
  std::vector<Bytes> images;
  while (images.size() < kImages) {
    std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
    std::optional<Bytes> image = program.take_image();
    if (!image) break;
    images.push_back(std::move(*image));
  }
  if (images.size() < 2) fail(Errc::invalid_argument, "{} ended before its second image", words[0]);
  return images;
}

}  // namespace
}  // namespace headrace::bench

int main(int argc, char** argv) try {
  using namespace headrace;
  if (argc < 3) fail(Errc::invalid_argument, "usage: {} SECONDS_BETWEEN_IMAGES PROGRAM [ARGUMENT...]", argv[0]);
  const std::vector<Bytes> images = bench::take_images(std::strtod(argv[1], nullptr), argv + 2);
  fmt::print("{} images of {}, from {} to {}\n", images.size(), argv[2], format_size(images.front().size()),
             format_size(images.back().size()));
  const Device cores = Device::open("cpu");
  for (const auto& [name, method] : bench::methods(Stream(cores))) bench::report_similarity(name, method, images);
  bench::measure("One core, the last image", Device::open("cpu", {.threads = 1}), std::span(images).last(1));
  bench::measure("All cores", cores, images);
  if (list_devices().why_no_gpu.empty()) bench::measure("GPU, with the copies", Device::open("cuda"), images);
} catch (const headrace::Error& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
