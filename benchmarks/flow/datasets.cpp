// Sparse matrices, pairs and the server, with four times the budget of data, beside their floors and peers.
// Usage: headrace_dataset_benchmarks DEVICE BUDGET [pagerank] [sort] [server] [four] [scaling]

#include <spawn.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <set>

#include "base/environment.hpp"
#include "device/backend.hpp"
#include "flow/cpu_sort.hpp"
#include "flow/run/local_runtime.hpp"
#include "group_by.hpp"
#include "pagerank.hpp"
#include "race.hpp"

namespace headrace::bench {
namespace {

using example::span_of;
using flow::Engine;
using flow::Part;
using flow::Report;
using flow::Scheduler;

void require(bool right, std::string_view what) {
  if (!right) throw std::runtime_error(fmt::format("{} is wrong", what));
}

// `bytes` is what the bytes moved are set against.
void report_plan(const std::string& table, const Report& run, double bytes, std::string_view unit) {
  report(table, "moved", unit, {run.bytes_moved / bytes});
  report(table, "planning", "ms", {1e3 * run.planning_seconds});
  report(table, "expected", "ms", {1e3 * run.expected_seconds});
}

// Memory that a device copies by itself.
class Pinned {
 public:
  Pinned(const Device& device, std::uint64_t bytes) : arena_(device.backend().make_arena(bytes + kMiB, Memory::host)) {
    arena_->grow_to(bytes + kMiB);
  }

  Span take(std::uint64_t bytes) {
    return arena_->span().subspan(std::exchange(used_, used_ + round_up(bytes, 4 * kKiB)), bytes);
  }
  ConstArray copy(ConstArray array) {
    const Span to = take(array.data.size());
    example::in_parallel(to.size(), [&](std::uint64_t first, std::uint64_t end) {
      std::memcpy(to.data() + first, array.data.data() + first, end - first);
    });
    array.data = to;
    return array;
  }

 private:
  std::unique_ptr<device::Arena> arena_;
  std::uint64_t used_ = 0;
};

Report rank_pages(const Engine& engine, const flow::SparseMatrix& links, std::vector<float>& ranks,
                  Part part = Part::whole, Scheduler scheduler = Scheduler::planned) {
  Report report;
  const auto run = [&](const std::vector<flow::Output>& outputs) {
    if (part == Part::whole) return (void)(report += engine.run(outputs, {scheduler}));
    report += dynamic_cast<flow::LocalRuntime&>(*engine.runtime()).run(outputs, {}, part);
    // Half a run computes rubbish, which must not pass for convergence.
    *reinterpret_cast<float*>(std::get<Span>(outputs.back().to).data()) = 1;
  };
  run({{example::rank_pages(engine, links, run), span_of(ranks)}});
  return report;
}

void race_pagerank(const Engine& engine, const Device& device, const example::Web& web) {
  const std::uint64_t budget = engine.budgets().device_memory.front();
  const double bytes = 8.0 * web.sources.size() + 4.0 * web.pages();
  Pinned pinned(device, 8 * web.sources.size());
  const auto links = flow::SparseMatrix::from_rows(engine, {web.pages(), web.pages()}, example::describe(web.offsets),
                                                   pinned.copy(example::describe(web.sources)),
                                                   pinned.copy(example::describe(web.shares)));
  const flow::SparseMatrix pageable = web.in(engine);
  std::vector<float> ranks(web.pages());
  std::vector<float> staged(web.pages());
  std::vector<float> rubbish(web.pages());
  Report report;
  std::vector<Rival> rivals{
      {"the plan's transfers alone", [&] { rank_pages(engine, links, rubbish, Part::transfers); }},
      {"its kernels alone", [&] { rank_pages(engine, links, rubbish, Part::compute); }},
      {"planned", [&] { report = rank_pages(engine, links, ranks); }},
      {"planned, from pageable memory", [&] { rank_pages(engine, pageable, staged); }}};
  rivals.back().run();
  race(rivals, 3, 1, false);
  require(check_ranks(web, ranks) && staged == ranks, "PageRank");
  const double bound = bytes + (example::kPageRankSteps - 1) * (bytes - budget);
  const std::string table =
      fmt::format("PageRank, {} pages, {} links, {} steps", web.pages(), web.sources.size(), example::kPageRankSteps);
  report_times(table, rivals, "ms");
  report_plan(table, report, bound, "of the least");
}

// Random 64-bit keys, each with its position as the value.
struct Shuffled {
  explicit Shuffled(std::uint64_t bytes) : keys(bytes / 16), positions(bytes / 16) {
    example::in_parallel(keys.size(), [&](std::uint64_t at, std::uint64_t end) {
      for (; at < end; ++at) keys[at] = example::scramble(positions[at] = at, 1);
    });
  }

  void check(std::array<Span, 2> sorted, std::string_view who) const {
    const auto* const found = reinterpret_cast<const std::uint64_t*>(sorted[0].data());
    const auto* const from = reinterpret_cast<const std::uint64_t*>(sorted[1].data());
    std::atomic<bool> right = true;
    example::in_parallel(keys.size(), [&](std::uint64_t at, std::uint64_t end) {
      for (; at < end; ++at) {
        if (from[at] >= keys.size() || found[at] != example::scramble(from[at], 1) ||
            (at != 0 && found[at - 1] >= found[at]))
          right = false;
      }
    });
    require(right, who);
    for (const Span span : sorted) std::memset(span.data(), 0, std::min(span.size(), kMiB));
  }

  std::vector<std::uint64_t> keys;
  std::vector<std::uint64_t> positions;
};

Report run_pairs(const Engine& engine, const flow::Pairs& pairs, std::array<Span, 2> to,
                 Scheduler scheduler = Scheduler::planned) {
  Report report = pairs.prepare({scheduler});
  const flow::Columns columns = pairs.columns();
  const std::uint64_t bytes = 8 * columns.keys.shape()[0];
  return report += engine.run({{columns.keys, to[0].subspan(0, bytes)}, {columns.values[0], to[1].subspan(0, bytes)}},
                              {scheduler});
}

Report sort(const Engine& engine, const ConstArray& keys, const ConstArray& values, std::array<Span, 2> to,
            Scheduler scheduler = Scheduler::planned) {
  return run_pairs(engine, flow::Pairs(engine.view(keys), engine.view(values)).sort_by_key(), to, scheduler);
}

void race_sort(const Engine& engine, const Device& device, const Shuffled& data) {
  const std::uint64_t bytes = 16 * data.keys.size();
  Pinned pinned(device, 2 * bytes);
  const std::array pageable{example::describe(data.keys), example::describe(data.positions)};
  const std::array inputs{pinned.copy(pageable[0]), pinned.copy(pageable[1])};
  const std::array outputs{pinned.take(bytes / 2), pinned.take(bytes / 2)};
  std::vector<KeyAndValue> pairs(data.keys.size());
  const std::array plain{span_of(pairs).subspan(0, bytes / 2), span_of(pairs).subspan(bytes / 2)};
  const auto shuffle = [&] {
    example::in_parallel(pairs.size(), [&](std::uint64_t at, std::uint64_t end) {
      for (; at < end; ++at) pairs[at] = {data.keys[at], at};
    });
  };
  Report report;
  std::vector<Rival> ours{
      {"planned", [&] { report = sort(engine, inputs[0], inputs[1], outputs); }},
      {"planned, from and to pageable memory", [&] { sort(engine, pageable[0], pageable[1], plain); }}};
  race(ours, 2, 2);
  data.check(outputs, "the sort");
  data.check(plain, "the staged sort");
  std::vector<Rival> peers{{"libstdc++'s parallel merge sort", [&] { merge_sort_on_all_cores(pairs); }, shuffle}};
  race(peers, 3, 1, false);
  require(std::is_sorted(pairs.begin(), pairs.end()), "the CPU's sort");
  const std::string table = fmt::format("Sort, {} pairs of 16 bytes", pairs.size());
  report_times(table, ours, "ms");
  report_times(table, peers, "ms");
  report_plan(table, report, bytes, "of the data");
}

// The command that was built with this program.
class Server {
 public:
  Server(const std::filesystem::path& socket, const Engine& like) : socket_(socket) {
    const std::filesystem::path built = std::filesystem::read_symlink("/proc/self/exe").parent_path() / "../headrace";
    std::vector<std::string> words{environment("HEADRACE").value_or(built),
                                   "serve",
                                   socket,
                                   "--quiet",
                                   "--device",
                                   like.devices().front(),
                                   "--device-memory",
                                   std::to_string(like.budgets().device_memory.front()),
                                   "--host-memory",
                                   std::to_string(like.budgets().host_memory)};
    std::vector<char*> pointers(words.size() + 1);
    std::transform(words.begin(), words.end(), pointers.begin(), [](std::string& word) { return word.data(); });
    require(::posix_spawn(&process_, pointers[0], nullptr, nullptr, pointers.data(), environ) == 0,
            "the command's path");
  }
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server() {
    ::kill(process_, SIGTERM);
    ::waitpid(process_, nullptr, 0);
  }

  [[nodiscard]] Engine connect() const {
    for (int tries = 0; tries < 300 && !exists(socket_); ++tries)
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    return Engine::connect(socket_);
  }

 private:
  const std::filesystem::path socket_;
  pid_t process_ = 0;
};

// With data in pageable memory or a cached file.
void race_server(const Engine& engine, const example::Web& web, const Shuffled& data) {
  const std::filesystem::path stem = std::filesystem::temp_directory_path() / fmt::format("headrace-{}", ::getpid());
  const Server server(stem.string() + ".socket", engine);
  const Engine client = server.connect();
  const auto compare = [&](const char* name, const std::function<void(const Engine&)>& job) {
    std::vector<Rival> rivals{{"in process", [&] { job(engine); }}, {"through the server", [&] { job(client); }}};
    for (const Rival& rival : rivals) rival.run();
    race(rivals, 5, 1, false);
    report_times(fmt::format("Server: {}", name), rivals, "ms");
  };
  std::vector<float> ranks(web.pages());
  const std::array links{web.in(engine), web.in(client)};
  compare("PageRank", [&](const Engine& on) { rank_pages(on, links[&on == &client ? 1 : 0], ranks); });
  require(check_ranks(web, ranks), "PageRank through the server");

  std::vector<std::uint64_t> keys(data.keys.size());
  std::vector<std::uint64_t> values(data.keys.size());
  const std::array outputs{span_of(keys), span_of(values)};
  compare("sort", [&](const Engine& on) {
    sort(on, example::describe(data.keys), example::describe(data.positions), outputs);
  });
  data.check(outputs, "the sort through the server");

  const PosixFile file = PosixFile::open(stem, O_CREAT | O_EXCL | O_WRONLY);
  const Shape shape{2 * keys.size()};
  for (const std::uint64_t half : {0, 1}) file.write_at(half * 8 * keys.size(), as_bytes(std::span(data.positions)));
  const std::array written{engine.open_raw(stem, DType::uint64, shape), client.open_raw(stem, DType::uint64, shape)};
  std::filesystem::remove(stem);
  compare("sum of a file", [&](const Engine& on) {
    require(on.compute<std::uint64_t>(written[&on == &client ? 1 : 0].sum())[0] == keys.size() * (keys.size() - 1),
            "the sum");
  });
}

// Four devices that share the budget.
void count_bytes_on_four(const std::string& name, std::uint64_t budget, const example::Web& web, const Shuffled& data) {
  const Engine engine({.devices = {Device::open(name), Device::open(name), Device::open(name), Device::open(name)},
                       .device_memory = {budget / 4},
                       .host_memory = 8 * budget});
  const example::Sales sales(4 * budget);
  std::vector<float> ranks(web.pages());
  std::vector<std::uint64_t> keys(data.keys.size());
  std::vector<std::uint64_t> values(data.keys.size());
  const flow::SparseMatrix links = web.in(engine);
  const std::array to{span_of(keys), span_of(values)};
  for (const Scheduler scheduler : {Scheduler::planned, Scheduler::victream, Scheduler::victream_ready_only,
                                    Scheduler::data_aware, Scheduler::fifo}) {
    const auto count = [&](const char* job, const Report& run) {
      report(fmt::format("Moved on four devices, by {}", to_string(scheduler)), job, "of the data",
             {run.bytes_moved / (4.0 * budget)});
    };
    count("PageRank", rank_pages(engine, links, ranks, Part::whole, scheduler));
    count("group-by", run_pairs(engine, example::rank_customers(sales.in(engine)), to, scheduler));
    count("sort", sort(engine, example::describe(data.keys), example::describe(data.positions), to, scheduler));
  }
}

// The plans are real, and so is their running, but on logical devices that share one link. The simulator gives each its
// own.
void simulate_scaling(const std::string& name, std::uint64_t budget, const example::Web& web, const Shuffled& data) {
  const Device device = Device::open(name);
  const std::uint64_t bytes = 16 * data.keys.size();
  Pinned pinned(device, 2 * bytes + 8 * web.sources.size());
  const std::array inputs{pinned.copy(example::describe(data.keys)), pinned.copy(example::describe(data.positions)),
                          pinned.copy(example::describe(web.sources)), pinned.copy(example::describe(web.shares))};
  const std::array outputs{pinned.take(bytes / 2), pinned.take(bytes / 2)};
  std::vector<float> ranks(web.pages());
  for (const std::size_t count : {1, 2, 4, 8}) {
    std::vector<Device> devices;
    while (devices.size() < count) devices.push_back(Device::open(name));
    const Engine engine({.devices = devices, .device_memory = {budget}, .host_memory = 6 * budget});
    const auto links = flow::SparseMatrix::from_rows(engine, {web.pages(), web.pages()}, example::describe(web.offsets),
                                                     inputs[2], inputs[3]);
    const auto expect = [&](const std::string& job, const Report& run) {
      const std::string table = fmt::format("Simulated: {} GPUs", count);
      report(table, job, "ms", {1e3 * run.expected_seconds});
      report(table, job + ", moved", "GiB", {static_cast<double>(run.bytes_moved) / kGiB});
    };
    expect("PageRank", rank_pages(engine, links, ranks));
    expect("sort", sort(engine, inputs[0], inputs[1], outputs));
    data.check(outputs, "the sort on several devices");
  }
}

void run(const std::string& name, std::uint64_t budget, const std::set<std::string_view>& chosen) {
  const auto wanted = [&](std::string_view part) { return chosen.empty() || chosen.contains(part); };
  const Device device = Device::open(name);
  const Engine engine({.devices = {device}, .device_memory = {budget}, .host_memory = 6 * budget});
  const example::Web web(4 * budget, 32);
  const Shuffled data(4 * budget);
  if (wanted("pagerank")) race_pagerank(engine, device, web);
  if (wanted("sort")) race_sort(engine, device, data);
  engine.trim();
  if (wanted("server")) race_server(engine, web, data);
  engine.trim();
  if (wanted("four")) count_bytes_on_four(name, budget, web, data);
  if (wanted("scaling")) simulate_scaling(name, budget, web, data);
}

}  // namespace
}  // namespace headrace::bench

int main(int argc, char** argv) {
  try {
    if (argc < 3) throw std::invalid_argument("give a device and a budget, as in: cuda 2GiB");
    headrace::bench::run(argv[1], headrace::parse_size(argv[2]), {argv + 3, argv + argc});
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
