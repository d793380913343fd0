#include "flow/kernels/kernel_libraries.hpp"

#include <dlfcn.h>

#include <set>

#include "base/error.hpp"
#include "base/file.hpp"

namespace headrace::flow {

KernelList load_kernels(const std::vector<std::filesystem::path>& libraries, bool for_gpu) {
  KernelList all;
  std::set<std::string> names;
  for (const std::filesystem::path& path : libraries) {
    // This gives the usual errors. A bare name would be looked for among the system's libraries.
    const PosixFile file = PosixFile::open(path, O_RDONLY | O_NONBLOCK);
    void* const library = ::dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
    // NOLINTNEXTLINE(concurrency-mt-unsafe): each thread has its own message.
    if (library == nullptr) fail(Errc::invalid_argument, "load {}: {}", file.path(), ::dlerror());
    const auto define = reinterpret_cast<void (*)(KernelList&)>(::dlsym(library, "headrace_define_kernels_1"));
    if (define == nullptr) fail(Errc::invalid_argument, "load {}: it has no HEADRACE_DEFINE_KERNELS", file.path());
    KernelList own;
    define(own);
    for (detail::NamedKernel& kernel : own) {
      if (kernel.name.empty() || !names.insert(kernel.name).second) {
        fail(Errc::invalid_argument, "load {}: the name '{}' is empty or taken", file.path(), kernel.name);
      }
      if (!kernel.map.on_cpu && kernel.halo.empty()) {
        fail(Errc::invalid_argument, "load {}: the stencil '{}' needs a halo for each axis", file.path(), kernel.name);
      }
      if (for_gpu && !kernel.map.on_gpu && !kernel.stencil.on_gpu) {
        fail(Errc::unsupported, "load {}: the engine has a GPU, so '{}' must be in a file that nvcc compiles",
             file.path(), kernel.name);
      }
      all.push_back(std::move(kernel));
    }
  }
  return all;
}

}  // namespace headrace::flow
