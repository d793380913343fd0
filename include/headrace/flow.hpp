#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "headrace/device.hpp"
#include "headrace/export.hpp"
#include "headrace/flow_array.hpp"
#include "headrace/progress.hpp"

// Computes arrays that are larger than a device's memory, or the host's.
namespace headrace::flow {

class Runtime;

// How tasks are ordered and memory is swapped. The results are the same bits under each.
enum class Scheduler {
  planned,              // Simulates orders that suit the operators, and keeps the fastest.
  fifo,                 // Tasks in the order they become ready.
  data_aware,           // The same, each on the device that holds most of its input.
  victream,             // Whichever task needs the least swapping, even before it is ready.
  victream_ready_only,  // The same, among ready tasks only.
};

// With hyphens, such as "data-aware".
HEADRACE_API std::string_view to_string(Scheduler scheduler);
HEADRACE_API std::optional<Scheduler> parse_scheduler(std::string_view name);

// A budget is never exceeded, and is only taken as far as runs need it. One that is more than is free is cut down.
struct EngineOptions {
  // By default the first GPU, or the CPU where there is none.
  std::vector<Device> devices = {};
  // One for all devices, or one for each. By default four fifths of what a GPU has free, or a quarter of the host's.
  std::vector<std::uint64_t> device_memory = {};
  // Pinned memory. By default a quarter of what the host has free.
  std::optional<std::uint64_t> host_memory = {};
  // For a file without a name in `spill_folder`. By default nine tenths of what is free there.
  std::optional<std::uint64_t> spill_space = {};
  // By default the first of TMPDIR, /var/tmp, ~/.cache and the current folder that is writable and on a disk.
  std::filesystem::path spill_folder = {};
  // The most bytes in a tile. By default it follows from the budgets and the operators. Rounding depends on it.
  std::uint64_t tile_size = 0;
  Scheduler scheduler = Scheduler::planned;
  // Shared libraries, built as flow_kernels.hpp says.
  std::vector<std::filesystem::path> kernels = {};
};

// An array to compute, and where it goes.
struct Output {
  Array array;
  // A .npy file, which appears whole and durable or not at all, and may replace an input. Or memory of the array's size
  // that no input uses, which is filled in row-major order. Or nowhere, for an array that is kept.
  std::variant<std::monostate, std::filesystem::path, Span> to = {};
};

struct RunOptions {
  std::optional<Scheduler> scheduler = {};  // In place of the engine's.
  // Called on the caller's thread at the start, ten times a second, and at the end. What it throws ends the run and
  // reaches the caller.
  std::function<void(const Progress&)> progress = {};
};

struct DeviceUse {
  std::string name;
  int rank = 0;  // Of the process that has it, where there are several.
  std::uint64_t peak_bytes = 0;
  std::uint64_t uploaded_bytes = 0;
  std::uint64_t downloaded_bytes = 0;
  std::uint64_t peer_bytes = 0;  // Copied to it from the other devices.
};

// What a run will do, or did. Peaks count what is kept, and gaps between tiles.
struct HEADRACE_API Report {
  // Takes in a later run of the same engine.
  Report& operator+=(const Report& later);
  std::uint64_t tasks = 0;
  std::string order;  // For people.

  std::uint64_t bytes_moved = 0;        // To, from and between devices.
  std::uint64_t least_bytes_moved = 0;  // No order moves fewer.
  std::vector<DeviceUse> devices;
  // Between pinned memory and files, or memory that is not pinned.
  std::uint64_t read_bytes = 0;
  std::uint64_t written_bytes = 0;
  std::uint64_t spill_read_bytes = 0;
  std::uint64_t spill_written_bytes = 0;
  std::uint64_t sent_bytes = 0;  // Between ranks.

  std::uint64_t peak_device_bytes = 0;  // On any one device.
  std::uint64_t peak_host_bytes = 0;    // And on any one rank.
  std::uint64_t peak_spill_bytes = 0;

  double expected_seconds = 0;  // Simulated.
  double planning_seconds = 0;
  double seconds = 0;  // Of the whole call, if it ran.
};

struct Budgets {
  std::vector<std::uint64_t> device_memory;
  std::uint64_t host_memory = 0;
  std::uint64_t spill_space = 0;
};

// Copies share one engine, from any thread. Its runs take turns. After one fails, all that was kept is still there.
class HEADRACE_API Engine {
 public:
  explicit Engine(const EngineOptions& options = {});
  // One whose runs are those of the server at that socket, which has the devices, the budgets and the kept arrays. It
  // takes no functors or callbacks but those of the server's libraries, and no device memory. Once the server has gone,
  // runs throw Errc::peer_failed.
  [[nodiscard]] static Engine connect(const std::filesystem::path& socket);

  // These read only a header, and hold the file open. A run that reads it fails if it has been written to since.
  // A .npy file, or a safetensors file with one tensor.
  [[nodiscard]] Array open(const std::filesystem::path& path) const;
  [[nodiscard]] Array open(const std::filesystem::path& safetensors, std::string_view tensor) const;
  // Little-endian and row-major.
  [[nodiscard]] Array open_raw(const std::filesystem::path& path, DType type, const Shape& shape,
                               std::uint64_t offset = 0) const;
  // Memory that no work is writing, and that stays unchanged while the array is in use. `owner` is held that long.
  // Pinned and device memory are copied directly, and so fastest.
  [[nodiscard]] Array view(const ConstArray& memory, std::shared_ptr<const void> owner = {}) const;

  // Computes all the outputs together, sharing what they have in common. Throws Errc::out_of_memory or Errc::no_space,
  // with the bytes that it would need, before anything runs.
  Report run(const std::vector<Output>& outputs, const RunOptions& options = {}) const;
  // What `run` would do now. Touches no output.
  [[nodiscard]] Report plan(const std::vector<Output>& outputs, const RunOptions& options = {}) const;

  Report save(const Array& array, const std::filesystem::path& path, const RunOptions& options = {}) const {
    return run({{array, path}}, options);
  }
  // In row-major order. T is the array's type.
  template <class T>
  [[nodiscard]] std::vector<T> compute(const Array& array, const RunOptions& options = {}) const {
    if (array.type() != detail::type_of<T>()) {
      throw Error(Errc::invalid_argument, "compute: the array is " + std::string(to_string(array.type())) + ", not " +
                                              std::string(to_string(detail::type_of<T>())));
    }
    std::uint64_t count = 1;
    for (const std::uint64_t length : array.shape()) count *= length;
    std::vector<std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>> values(count);
    run({{array, Span(values.data(), count * sizeof(T), Memory::host)}}, options);
    if constexpr (std::is_same_v<T, bool>) {
      return {values.begin(), values.end()};
    } else {
      return values;
    }
  }

  // Their names. With several ranks, these and the budgets are this one's.
  [[nodiscard]] const std::vector<std::string>& devices() const;
  [[nodiscard]] const Budgets& budgets() const;
  // Gives back the memory that lies past all that is kept. Otherwise it is held for the next run.
  void trim() const;

  // For the library's own layers; the type is not public.
  explicit Engine(std::shared_ptr<Runtime> runtime) : runtime_(std::move(runtime)) {}
  [[nodiscard]] const std::shared_ptr<Runtime>& runtime() const { return runtime_; }

 private:
  std::shared_ptr<Runtime> runtime_;
};

}  // namespace headrace::flow
