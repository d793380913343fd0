#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <csignal>

#include <fmt/core.h>

#include "cli/arguments.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"

namespace headrace::cli {
namespace {

std::atomic<int> stop_signal = 0;

// The first signal lets the work remove what it has half written. A second ends it at once.
void stop_gently_on_signals() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action {};
    if (::sigaction(number, nullptr, &action) != 0 || action.sa_handler == SIG_IGN) continue;
    action.sa_handler = [](int caught) { stop_signal = caught; };
    action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
    ::sigaction(number, &action, nullptr);
  }
  // Past a limit on file size, a write should fail like any other.
  std::signal(SIGXFSZ, SIG_IGN);
}

// More small files then share a batch.
void allow_many_open_files() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = std::max(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, 65536));
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

std::optional<Device> forced_device(const Arguments& arguments) {
  // Calibrating times other processes before it opens a device.
  if (arguments.device == "auto" || arguments.command == calibrate) return std::nullopt;
  try {
    return Device::open(arguments.device, {.threads = arguments.threads});
  } catch (const Error& error) {
    if (error.code() == Errc::invalid_argument) {
      throw Error(error.code(), fmt::format("--device takes auto, cpu, cuda or cuda:N, not '{}'", arguments.device));
    }
    throw Error(error.code(), fmt::format("cannot use the GPU (--device {}): {}; use --device cpu or auto",
                                          arguments.device, error.what()));
  }
}

Exit report(Console& console, const Error& error) {
  console.fail(error);
  if (error.code() == Errc::invalid_argument) return Exit::usage;
  return error.code() == Errc::damaged ? Exit::damage : Exit::failed;
}

Exit run(int argc, char** argv) {
  Arguments arguments;
  try {
    arguments = parse_arguments(argc, argv);
    if (arguments.command == nullptr) return Exit::done;
  } catch (const Error& error) {
    Console console(std::find(argv, argv + argc, std::string_view("--json")) != argv + argc, true);
    return report(console, error);
  }

  Console console(arguments.json, arguments.quiet);
  try {
    allow_many_open_files();
    const auto listen = [&](const Progress& progress) {
      if (stop_signal != 0) throw Error(Errc::cancelled, "stopped by a signal");
      console.show(progress);
    };
    const Execution execution{forced_device(arguments), arguments.threads, listen};
    if (arguments.cleans_up) stop_gently_on_signals();
    return arguments.command(arguments, execution, console);
  } catch (const Error& error) {
    const Exit status = report(console, error);
    // Dying by the signal tells a shell to stop its script too.
    if (error.code() == Errc::cancelled) std::raise(stop_signal);
    return status;
  } catch (const std::bad_alloc&) {
    return report(console, Error(Errc::out_of_memory, "out of memory"));
  } catch (const std::exception& error) {
    return report(console, Error(Errc::io, error.what()));
  }
}

}  // namespace
}  // namespace headrace::cli

int main(int argc, char** argv) { return static_cast<int>(headrace::cli::run(argc, argv)); }
