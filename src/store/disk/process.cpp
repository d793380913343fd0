#include "store/disk/process.hpp"

#include <sys/sysinfo.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "base/error.hpp"
#include "base/token.hpp"
#include "kernels/host/blake3.hpp"
#include "store/disk/wire.hpp"

namespace headrace::store {
namespace {

std::string first_line(const std::string& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

// It outlasts a boot, but clones of one image may share it.
std::string this_host() {
  const std::string identity = first_line("/etc/machine-id") + first_line("/proc/sys/kernel/hostname");
  return to_hex(blake3::hash(bytes_of(identity))).substr(0, 8);
}

// Process ids mean the same to everyone who shares a boot and these namespaces.
std::string this_machine() {
  std::error_code ignored;
  std::string identity = first_line("/proc/sys/kernel/random/boot_id");
  const bool own_proc = std::filesystem::read_symlink("/proc/self", ignored) == std::to_string(::getpid());
  if (identity.empty() || !own_proc) identity = random_token();
  for (const char* space : {"/proc/self/ns/pid", "/proc/self/ns/time"}) {
    identity += std::filesystem::read_symlink(space, ignored).native();
  }
  return this_host() + to_hex(blake3::hash(bytes_of(identity))).substr(0, 16);
}

struct ProcessStatus {
  std::string state;
  std::string start;  // In ticks since boot. Empty where the process cannot be seen.
};

ProcessStatus status_of(pid_t pid) {
  const std::string line = first_line(fmt::format("/proc/{}/stat", pid));
  // The name, in brackets, may hold anything. The state follows it, and the start is 19 fields later.
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  ProcessStatus status;
  fields >> status.state;
  for (int i = 0; i < 19; ++i) fields >> status.start;
  return fields ? status : ProcessStatus{};
}

}  // namespace

std::string this_process() { return fmt::format("{}-{}-{}", this_machine(), ::getpid(), status_of(::getpid()).start); }

bool process_has_ended(std::string_view process, std::chrono::seconds silent) {
  const std::string machine = this_machine() + '-';
  if (!process.starts_with(machine)) {
    struct sysinfo system {};
    return process.starts_with(this_host()) && ::sysinfo(&system) == 0 && silent.count() > system.uptime;
  }
  std::istringstream fields{std::string(process.substr(machine.size()))};
  pid_t pid = 0;
  std::string start;
  if (!(fields >> pid) || pid <= 0 || !(fields.ignore() >> start)) return false;
  if (::kill(pid, 0) != 0 && errno == ESRCH) return true;
  const ProcessStatus status = status_of(pid);
  return !status.start.empty() && (status.start != start || status.state == "Z");
}

}  // namespace headrace::store
