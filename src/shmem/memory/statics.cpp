#include "shmem/memory/statics.hpp"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <exception>
#include <filesystem>
#include <vector>

#include "base/error.hpp"
#include "base/sizes.hpp"
#include "shmem/memory/mapping.hpp"

namespace headrace::shmem {
namespace {

struct Range {
  [[nodiscard]] void* address() const { return reinterpret_cast<void*>(start); }
  [[nodiscard]] std::uint64_t size() const { return end - start; }

  std::uintptr_t start, end;
};

struct Executable {
  std::vector<Range> variables;  // Whole pages, in order. A large memory model makes more than one range.
  std::vector<Range> constants;
  std::string description;  // Its segments' sizes, and its notes, of which one is the linker's hash of all of it.
  Statics statics{};
  bool shared = false;
  std::exception_ptr failure;
};

int survey(dl_phdr_info* object, std::size_t /*size*/, void* result) {
  Executable& found = *static_cast<Executable*>(result);
  const std::uint64_t page = page_size();
  Range sealed{0, 0};  // What the loader makes read-only once it has filled it in.
  for (const auto& header : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    const Range range{object->dlpi_addr + header.p_vaddr, object->dlpi_addr + header.p_vaddr + header.p_memsz};
    if (header.p_type == PT_GNU_RELRO) found.constants.push_back(sealed = range);
    if (header.p_type == PT_NOTE) found.description.append(static_cast<const char*>(range.address()), range.size());
    if (header.p_type != PT_LOAD) continue;
    found.description += fmt::format(" {}+{}", header.p_vaddr, header.p_memsz);
    ((header.p_flags & PF_W) != 0 ? found.variables : found.constants).push_back(range);
  }
  for (Range& range : found.variables) {
    if (range.start < sealed.end && sealed.start < range.end) range.start = sealed.end;
    range = {range.start / page * page, round_up(range.end, page)};
  }
  std::erase_if(found.variables, [](Range range) { return range.end <= range.start; });
  return 1;  // The executable comes first.
}

// Never destroyed: exit handlers may still fork.
Executable& executable() {
  static Executable& found = *[] {
    auto* made = new Executable;
    ::dl_iterate_phdr(survey, made);
    return made;
  }();
  return found;
}

std::uint64_t offset_of(std::uintptr_t address) { return address - executable().variables.front().start; }

// Reading whole pages crosses the guards that sanitizers put between variables.
__attribute__((no_sanitize("address", "thread"))) bool is_zero(std::uintptr_t page, std::uint64_t size) {
  std::uint64_t bits = 0;
  for (std::uint64_t i = 0; i < size / sizeof bits; ++i) bits |= reinterpret_cast<const std::uint64_t*>(page)[i];
  return bits == 0;
}

// Large arrays that nothing has touched yet stay holes.
void move_into(const PosixFile& file, Range range) {
  const std::uint64_t size = page_size();
  for (std::uintptr_t page = range.start; page < range.end; page += size) {
    if (is_zero(page, size)) continue;
    if (::syscall(SYS_pwrite64, file.fd(), page, size, offset_of(page)) != static_cast<long>(size)) {
      fail_system("write", file.path());
    }
  }
  if (::mmap(range.address(), range.size(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file.fd(),
             static_cast<off_t>(offset_of(range.start))) == MAP_FAILED) {
    fail_system("map", file.path());
  }
}

// The parent runs on as soon as it has forked, so the child's copy is taken before that.
thread_local void* copy_for_child = MAP_FAILED;

void before_fork() {
  if (!executable().shared) return;
  const Statics& statics = executable().statics;
  copy_for_child = ::mmap(nullptr, statics.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (copy_for_child == MAP_FAILED) return;
  const int fd = statics.file.fd();
  for (off_t start = ::lseek(fd, 0, SEEK_DATA); start >= 0; start = ::lseek(fd, start, SEEK_DATA)) {
    const off_t end = ::lseek(fd, start, SEEK_HOLE);
    const ssize_t got = ::pread(fd, static_cast<std::byte*>(copy_for_child) + start, end - start, start);
    if (got <= 0) break;
    start += got;
  }
}

void after_fork_in_parent() {
  if (copy_for_child != MAP_FAILED) ::munmap(copy_for_child, executable().statics.size);
  copy_for_child = MAP_FAILED;
}

void after_fork_in_child() {
  Executable& program = executable();
  if (!program.shared) return;
  for (const Range range : program.variables) {
    // Running on would change the parent's variables. The mremap that UCX puts in place of libc's drops the address.
    if (copy_for_child == MAP_FAILED ||
        ::syscall(SYS_mremap, static_cast<std::byte*>(copy_for_child) + offset_of(range.start), range.size(),
                  range.size(), MREMAP_MAYMOVE | MREMAP_FIXED, range.address()) == -1) {
      std::abort();
    }
  }
  copy_for_child = MAP_FAILED;
  program.statics.file = {};
  program.shared = false;
}

// A library that dlopen brings is not yet among the program's symbols while it loads.
bool loaded_before_main() {
  const auto here = reinterpret_cast<std::uintptr_t>(&loaded_before_main);
  return are_constants(reinterpret_cast<const void*>(here), 1) ||
         ::dlsym(::dlopen(nullptr, RTLD_LAZY), "shmemx_device") != nullptr;
}

bool has_one_thread() {
  std::error_code unreadable;
  return std::distance(std::filesystem::directory_iterator("/proc/self/task", unreadable), {}) == 1;
}

void share(Executable& program) {
  if (program.variables.empty()) fail(Errc::unsupported, "the executable has no segment for variables");
  const Range all{program.variables.front().start, program.variables.back().end};
  program.statics = {static_cast<std::byte*>(all.address()), all.size(), make_memory_file(all.size())};
  for (const Range range : program.variables) move_into(program.statics.file, range);
  // Constants that lie between two ranges are read as variables are.
  for (const Range range : program.constants) {
    if (range.start < all.start || range.end > all.end) continue;
    program.statics.file.write_at(offset_of(range.start), {static_cast<std::byte*>(range.address()), range.size()});
  }
  program.shared = true;
}

__attribute__((constructor)) void on_load() try {
  if (!loaded_before_main() && !has_one_thread()) return;
  ::pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
  share(executable());
} catch (...) {
  executable().failure = std::current_exception();
}

}  // namespace

const Statics* shared_statics() {
  const Executable& program = executable();
  if (program.failure) std::rethrow_exception(program.failure);
  return program.shared ? &program.statics : nullptr;
}

std::uint64_t executable_identity() { return std::hash<std::string>{}(executable().description); }

bool are_constants(const void* address, std::uint64_t bytes) {
  const auto start = reinterpret_cast<std::uintptr_t>(address);
  const std::vector<Range>& constants = executable().constants;
  return std::any_of(constants.begin(), constants.end(), [&](Range range) {
    return start >= range.start && start < range.end && bytes <= range.end - start;
  });
}

}  // namespace headrace::shmem
