#include "transfer/mpi/calls.hpp"

#include <array>

#include "base/error.hpp"
#include "base/threads.hpp"

namespace headrace::transfer {

std::string describe_mpi_status(int status) {
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  return text.data();
}

void check_mpi(int status) {
  if (status != MPI_SUCCESS) fail(Errc::peer_failed, "MPI failed: {}", describe_mpi_status(status));
}

void require_running_mpi() {
  int started = 0;
  int finalized = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&finalized);
  if (started == 0 || finalized != 0) {
    fail(Errc::unsupported, "MPI {}", finalized != 0 ? "has been finalized" : "has not been started");
  }
}

void require_threaded_mpi() {
  require_running_mpi();
  int level = MPI_THREAD_SINGLE;
  MPI_Query_thread(&level);
  if (level < MPI_THREAD_MULTIPLE) {
    fail(Errc::unsupported, "transfers call MPI from their own thread: ask MPI_Init_thread for MPI_THREAD_MULTIPLE");
  }
}

void require_one_group(MPI_Comm communicator, std::string_view action) {
  if (communicator == MPI_COMM_NULL) fail(Errc::invalid_argument, "{} MPI_COMM_NULL: it has no ranks", action);
  int between_groups = 0;
  check_mpi(MPI_Comm_test_inter(communicator, &between_groups));
  if (between_groups != 0) fail(Errc::unsupported, "{} an intercommunicator: merge it first", action);
}

void await(MPI_Request& request) {
  poll_until([&] {
    int done = 0;
    check_mpi(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
    return done != 0;
  });
}

}  // namespace headrace::transfer
