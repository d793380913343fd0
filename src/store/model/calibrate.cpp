#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <random>

#include "base/error.hpp"
#include "base/memory.hpp"
#include "base/sizes.hpp"
#include "headrace/text.hpp"
#include "store/input/batch_reader.hpp"
#include "store/model/stages.hpp"

namespace headrace {
namespace store {
namespace {

constexpr std::uint64_t kSmallJob = kMiB;
constexpr std::uint64_t kLargestJob = 2 * kGiB;
// A job this long shows its steady speed.
constexpr double kSteadySeconds = 0.3;

// Files of random bytes in memory, with paths that other processes can open too.
class Samples {
 public:
  explicit Samples(std::uint64_t period) : words_(period / sizeof(std::uint64_t)) {
    std::generate(words_.begin(), words_.end(), std::mt19937_64());
  }

  [[nodiscard]] ByteView noise() const { return std::as_bytes(std::span(words_)); }

  const std::shared_ptr<const PosixFile>& of_size(std::uint64_t size) {
    std::shared_ptr<const PosixFile>& file = files_[size];
    if (file) return file;
    const int fd = ::memfd_create("headrace-sample", MFD_CLOEXEC);
    if (fd < 0) fail_system("create", "a file in memory");
    file = std::make_shared<PosixFile>(PosixFile::adopt(fd, fmt::format("/proc/{}/fd/{}", ::getpid(), fd)));
    for (std::uint64_t at = 0; at < size; at += noise().size()) {
      file->write_at(at, noise().first(std::min<std::uint64_t>(noise().size(), size - at)));
    }
    return file;
  }

 private:
  std::vector<std::uint64_t> words_;
  std::map<std::uint64_t, std::shared_ptr<const PosixFile>> files_;
};

class Calibrator {
 public:
  Calibrator(std::string_view device, unsigned threads)
      : device_(device),
        setting_(setting_of(Work::gear, device, threads)),
        buffered_(most_batched_bytes(setting_.gpu, setting_.threads)),
        largest_(std::max(std::min(kLargestJob, spare_host_memory() / 8), 2 * buffered_)),
        samples_(buffered_ / 4) {}

  void calibrate(const model::Calibration& asked) {
    std::map<Work, Processes> processes;
    for (const Work work : asked.works) {
      const auto time = [&](std::uint64_t size) {
        const std::string& path = samples_.of_size(size)->path();
        return median_seconds([&] { asked.run(work, path); });
      };
      processes[work] = {time(kSmallJob), time(buffered_)};
    }

    const StageTimer timer(open(), samples_.noise());
    const double read = slope(std::min(largest_, 4 * buffered_),
                              [&](std::uint64_t size) { return timer.seconds_to_read(samples_.of_size(size)); });
    for (const auto& [work, times] : processes) {
      Costs costs{.read = read};
      timer.time_stages(work, costs);
      fit(work, times, costs);
      remember_costs({work, setting_.gpu, setting_.threads}, costs);
    }
  }

 private:
  // In seconds, from start to exit.
  struct Processes {
    double small, buffered;
  };

  [[nodiscard]] Device open() const { return Device::open(device_, {.threads = setting_.threads}); }

  // Seconds for each byte once all buffers are in use.
  double slope(std::uint64_t large, const std::function<double(std::uint64_t)>& time) const {
    return std::max(time(large) - time(buffered_), 0.0) / static_cast<double>(large - buffered_);
  }

  // The steady speed is measured in this process, where the spread of CUDA's start does not blur it. Each job opens a
  // device of its own, as a process would.
  void fit(Work work, const Processes& processes, Costs& costs) {
    const auto time = [&](std::uint64_t size) {
      const PosixFile& file = *samples_.of_size(size);
      return median_seconds([&] { do_work(work, file, open()); });
    };
    const double ideal = flow(costs, setting_.gpu);
    std::uint64_t large = 2 * buffered_;
    while (2 * large <= largest_ && static_cast<double>(large) * ideal < kSteadySeconds) large *= 2;
    // Whatever else ran meanwhile must not make size count for nothing.
    const double steady = std::clamp(slope(large, time), ideal / 4, ideal * 4);
    const double fixed = std::max(processes.small - kSmallJob * steady, 0.0);
    costs.friction = steady / ideal;
    costs.set_up = std::clamp(time(kSmallJob) - kSmallJob * steady, 0.0, fixed);
    costs.start_up = fixed - costs.set_up;
    costs.buffers = std::max(processes.buffered - fixed - static_cast<double>(buffered_) * steady, 0.0);
  }

  const std::string device_;
  const Setting setting_;
  const std::uint64_t buffered_;
  const std::uint64_t largest_;
  Samples samples_;
};

std::vector<model::Trial> run_trials(const model::Calibration& asked) {
  std::vector<model::Trial> trials;
  for (const std::uint64_t size : asked.sizes) {
    Samples samples(4 * kMiB);
    for (const Work work : asked.works) {
      model::Trial& trial = trials.emplace_back(model::Trial{work, size, {}, {}});
      if (asked.runs == 0) continue;
      const std::string& path = samples.of_size(size)->path();
      trial.measured = median_seconds([&] { asked.run(work, path); }, asked.runs, asked.runs);
    }
  }
  return trials;
}

}  // namespace
}  // namespace store

// Every other process runs before this one opens the device, since a GPU that somebody holds open may start sooner.
std::vector<model::Trial> model::calibrate(const Calibration& calibration) {
  if (!calibration.run) fail(Errc::invalid_argument, "calibrating needs a way to run a process");
  for (const std::uint64_t size : calibration.sizes) {
    if (const std::uint64_t most = spare_host_memory() / 2; size > most && calibration.runs > 0) {
      fail(Errc::invalid_argument, "a sample of {} would not fit in memory; at most {} can be timed here",
           format_size(size), format_size(most));
    }
  }
  store::Calibrator calibrator(calibration.device, calibration.threads);
  std::vector<Trial> trials = store::run_trials(calibration);
  calibrator.calibrate(calibration);
  for (Trial& trial : trials)
    trial.forecast = forecast(trial.work, trial.bytes, calibration.device, calibration.threads);
  return trials;
}

}  // namespace headrace
