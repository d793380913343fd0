// File transfers, each beside its baselines. Usage: headrace_file_benchmarks DEVICE FOLDER [cached|disk|tuner|calls]...

#include <unistd.h>

#include <atomic>
#include <random>
#include <set>

#include "base/error.hpp"
#include "base/file.hpp"
#include "device/scratch.hpp"
#include "race.hpp"

namespace headrace::bench {
namespace {

class Bench {
 public:
  Bench(const Device& device, const std::string& folder)
      : stream_(device),
        size_(device.name() == "cpu" ? kGiB : 4 * kGiB),
        buffer_(device, size_),
        pinned_(device, 256 * kMiB),
        threads_(std::min(usable_cores(), 16U)),
        input_(PosixFile::open(folder, O_TMPFILE | O_RDWR)),
        output_(PosixFile::open(folder, O_TMPFILE | O_RDWR)) {
    std::mt19937_64 random(1);
    std::generate_n(reinterpret_cast<std::uint64_t*>(pinned_.data()), pinned_.size() / 8, random);
    for (std::uint64_t offset = 0; offset < size_; offset += pinned_.size()) {
      input_.write_at(offset, block(0, pinned_.size()));
    }
    input_.sync();
    read(input_, size_, false);
  }

  void cached() {
    Bytes pageable(size_);
    const auto fread_and_copy = [&] {
      std::FILE* const file = std::fopen(path_of(input_).c_str(), "rb");
      if (std::fread(pageable.data(), 1, size_, file) != size_) fail_system("read", "the input");
      std::fclose(file);
      stream_.copy(buffer_.span(), {pageable.data(), size_, Memory::host});
      stream_.synchronize();
    };
    const auto copy_pinned = [&] {
      for (std::uint64_t offset = 0; offset < size_; offset += pinned_.size()) {
        stream_.copy(buffer_.span().subspan(offset, pinned_.size()), pinned_.span());
      }
      stream_.synchronize();
    };
    for (int i = 0; i < 15; ++i) read(input_, size_, false);
    std::vector<Rival> rivals{
        {"read_async", [&] { read(input_, size_, false); }},
        {"pinned copy alone", copy_pinned},
        {"threaded pread alone", [&] { move_alone(input_, size_, threads_.size(), false, false); }},
        {"fread, then a copy", fread_and_copy}};
    race(rivals, 5, 1, false);
    report_rates(sized("Cached file to the device", size_), rivals, size_);

    const std::uint64_t size = kGiB;
    for (int i = 0; i < 9; ++i) empty_output(), write(size, false);
    rivals = {{"write_async", [&] { write(size, false); }},
              {"pwrite alone, 1 thread", [&] { move_alone(output_, size, 1, true, false); }},
              {"pwrite alone, 4 threads", [&] { move_alone(output_, size, 4, true, false); }}};
    for (Rival& rival : rivals) rival.prepare = [&] { empty_output(); };
    race(rivals, 7, 1, false);
    report_rates(sized("The device to a cached file", size), rivals, size);
  }

  void disk() {
    const std::uint64_t size = kGiB;
    std::vector<Rival> rivals;
    for (const bool direct : {false, true}) {
      const std::string way = direct ? ", direct" : "";
      rivals.push_back({"read_async" + way, [=, this] { read(input_, size, direct); }});
      rivals.push_back({"pread alone, 1 thread" + way, [=, this] { move_alone(input_, size, 1, false, direct); }});
      rivals.push_back(
          {"pread alone, threaded" + way, [=, this] { move_alone(input_, size, threads_.size(), false, direct); }});
    }
    for (Rival& rival : rivals) rival.prepare = [&] { ::posix_fadvise(input_.fd(), 0, 0, POSIX_FADV_DONTNEED); };
    race(rivals, 3, 1, false);
    report_rates(sized("From the disk", size), rivals, size);

    rivals.clear();
    for (const bool direct : {false, true}) {
      const std::string way = direct ? ", direct" : "";
      rivals.push_back({"write_async" + way, [=, this] { write(size, direct), output_.sync(); }});
      rivals.push_back({"pwrite alone" + way,
                        [=, this] { move_alone(output_, size, direct ? 4 : 1, true, direct), output_.sync(); }});
    }
    for (Rival& rival : rivals) rival.prepare = [&] { empty_output(); };
    race(rivals, 3, 1, false);
    report_rates(sized("To the disk, synced", size), rivals, size);
    read(input_, size_, false);
  }

  void tuner() {
    std::vector<Route> routes{Route::pinned, Route::pipelined};
    if (stream_.device().backend().shares_host_memory()) routes.push_back(Route::mapped);
    const File input = File::from_descriptor(input_.fd());
    const File output = File::from_descriptor(output_.fd());
    race_tuner("Reading", routes, kGiB, true, [&](std::uint64_t size, const TransferOptions& options) {
      return read_async(input, 0, buffer_.span().subspan(0, size), stream_, options).wait();
    });
    race_tuner("Writing", routes, kGiB, true, [&](std::uint64_t size, const TransferOptions& options) {
      return write_async(output, 0, buffer_.span().subspan(0, size), stream_, options).wait();
    });
  }

  void calls() {
    const File input = File::from_descriptor(input_.fd());
    const File output = File::from_descriptor(output_.fd());
    time_calls("read_async", size_, true,
               [&](std::uint64_t size) { return read_async(input, 0, buffer_.span().subspan(0, size), stream_); });
    time_calls("write_async", kGiB, true,
               [&](std::uint64_t size) { return write_async(output, 0, buffer_.span().subspan(0, size), stream_); });
  }

 private:
  static std::string path_of(const PosixFile& file) { return fmt::format("/proc/self/fd/{}", file.fd()); }
  [[nodiscard]] std::span<std::byte> block(std::uint64_t offset, std::uint64_t size) const {
    return {pinned_.data() + offset, size};
  }

  void empty_output() const {
    if (::ftruncate(output_.fd(), 0) != 0) fail_system("empty", "the output");
    output_.sync();
  }
  void read(const PosixFile& file, std::uint64_t size, bool direct) const {
    const File opened = File::from_descriptor(file.fd(), {direct});
    if (read_async(opened, 0, buffer_.span().subspan(0, size), stream_).wait().direct_io != direct) {
      fmt::print("refused direct I/O\n");
    }
  }
  void write(std::uint64_t size, bool direct) const {
    write_async(File::from_descriptor(output_.fd(), {direct}), 0, buffer_.span().subspan(0, size), stream_).wait();
  }

  // Each thread reuses one piece, which so stays in its cache.
  void move_alone(const PosixFile& file, std::uint64_t size, unsigned threads, bool writing, bool direct) {
    // Closing a file that was emptied would start to write it back, which a transfer is not charged for.
    const PosixFile opened = direct ? file.reopen(O_RDWR | O_DIRECT) : PosixFile::borrow(file.fd(), "a file");
    std::atomic<std::uint64_t> next = 0;
    threads_.parallel_for(threads, [&](std::size_t thread) {
      for (std::uint64_t offset = next.fetch_add(kMiB); offset < size; offset = next.fetch_add(kMiB)) {
        writing ? opened.write_at(offset, block(thread * kMiB, kMiB))
                : opened.read_at(offset, block(thread * kMiB, kMiB));
      }
    });
  }

  const Stream stream_;
  const std::uint64_t size_;
  const Buffer buffer_;
  const device::Pinned<std::byte> pinned_;
  ThreadPool threads_;
  const PosixFile input_;
  const PosixFile output_;
};

}  // namespace
}  // namespace headrace::bench

int main(int argc, char** argv) try {
  using namespace headrace;
  if (argc < 3) fail(Errc::invalid_argument, "usage: {} DEVICE FOLDER [cached|disk|tuner|calls]...", argv[0]);
  const std::set<std::string> only(argv + 3, argv + argc);
  bench::Bench bench(Device::open(argv[1]), argv[2]);
  if (only.empty() || only.contains("cached")) bench.cached();
  if (only.empty() || only.contains("disk")) bench.disk();
  if (only.empty() || only.contains("tuner")) bench.tuner();
  if (only.empty() || only.contains("calls")) bench.calls();
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
