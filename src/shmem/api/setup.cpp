#include <cstring>

#include "base/error.hpp"
#include "shmem/api/untyped.hpp"
#include "shmem/runtime.hpp"

namespace headrace::shmem::api {

void on_init() { Runtime::start(find_accelerator()); }

int on_init_thread(int requested, int* provided) {
  if (requested < SHMEM_THREAD_SINGLE || requested > SHMEM_THREAD_MULTIPLE) {
    fail(Errc::invalid_argument, "{} is not one of the SHMEM_THREAD_ constants", requested);
  }
  on_init();
  if (provided != nullptr) on_query_thread(provided);
  return 0;
}

void on_query_thread(int* provided) {
  Runtime::get();
  *provided = SHMEM_THREAD_MULTIPLE;
}

void on_finalize() {
  if (!Runtime::is_alone()) Runtime::stop();
}
void on_global_exit(int status) { Runtime::exit_globally(status); }

int on_my_pe() { return Runtime::pe(); }
int on_n_pes() { return Runtime::pes(); }
int on_pe_accessible(int pe) {
  const Runtime& runtime = Runtime::get();
  return static_cast<int>(pe >= 0 && pe < runtime.job.size() && runtime.host_regions.same_executable[pe]);
}

void on_info_get_version(int* major, int* minor) {
  *major = SHMEM_MAJOR_VERSION;
  *minor = SHMEM_MINOR_VERSION;
}

void on_info_get_name(char* name) { std::memcpy(name, SHMEM_VENDOR_STRING, sizeof SHMEM_VENDOR_STRING); }

}  // namespace headrace::shmem::api
