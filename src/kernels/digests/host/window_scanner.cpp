#include <utility>
#include <vector>

#include "base/shares.hpp"
#include "base/trace.hpp"
#include "device/host/host.hpp"
#include "device/scratch.hpp"
#include "kernels/backend.hpp"
#include "kernels/bitmap.hpp"
#include "kernels/digests/host/serial.hpp"
#include "kernels/digests/host/windows.hpp"

namespace headrace::kernels {
namespace {

using digests::kWindowsInWord;

// Keeps a bit for each window, so that no density of candidates costs more than another.
class WindowScanner final : public Scanner {
 public:
  WindowScanner(Stream stream, const WindowOptions& window) : stream_(std::move(stream)), window_(window) {}
  ~WindowScanner() override { device::settle(stream_); }

  [[nodiscard]] std::uint64_t slice_size() const override { return 68 * kMiB; }

  void start(ConstSpan bytes, std::uint64_t position) override {
    // A scan that nobody asked about may still be running.
    wait();
    first_start_ = round_up(position, window_.step) - position;
    marks_.assign(divide_up(windows_within(bytes.size()), kWindowsInWord), 0);
    if (marks_.empty()) return;
    device::launch(stream_, [this, bytes](device::HostBackend& host) {
      const TraceScope trace("scan", bytes.size());
      mark({host.address(bytes), bytes.size()}, host.workers());
    });
    scanned_ = stream_.record();
  }

  std::uint64_t first_candidate(std::uint64_t from, std::uint64_t to) override {
    wait();
    const std::uint64_t first = windows_within(from);
    const std::uint64_t end = windows_within(to);
    const std::uint64_t found = first < end ? first_set_bit(marks_.data(), first, end) : end;
    return found < end ? start_of(found) + window_.size - 1 : to;
  }

 private:
  static constexpr std::size_t kWordsInShare = 512;

  void wait() { std::exchange(scanned_, {}).wait(); }

  [[nodiscard]] std::uint64_t start_of(std::uint64_t window) const { return first_start_ + window * window_.step; }

  // How many lie whole in the scan's first `size` bytes.
  [[nodiscard]] std::uint64_t windows_within(std::uint64_t size) const {
    return size < first_start_ + window_.size ? 0 : (size - first_start_ - window_.size) / window_.step + 1;
  }

  void mark(ByteView bytes, ThreadPool& workers) {
    const std::uint64_t words =
        windows_within(bytes.size() - std::min(bytes.size(), digests::kWindowOverread)) / kWindowsInWord;
    in_shares(workers, words, kWordsInShare, [&](std::size_t first, std::size_t end) {
      digests::mark_windows(&bytes[start_of(first * kWindowsInWord)], window_, &marks_[first], end - first);
    });
    digests::Serial serial(window_.hash);
    for (std::uint64_t i = words * kWindowsInWord; i < windows_within(bytes.size()); ++i) {
      serial.update(bytes.subspan(start_of(i), window_.size));
      if (load<std::uint32_t>(serial.finish().bytes.data()) << (32 - window_.bits) != 0) continue;
      marks_[i / kWindowsInWord] |= std::uint64_t{1} << i % kWindowsInWord;
    }
  }

  Stream stream_;
  const WindowOptions window_;
  std::uint64_t first_start_ = 0;
  std::vector<std::uint64_t> marks_;
  Event scanned_;
};

}  // namespace

std::unique_ptr<Scanner> make_host_window_scanner(const Stream& stream, const WindowOptions& window) {
  return std::make_unique<WindowScanner>(stream, window);
}

}  // namespace headrace::kernels
