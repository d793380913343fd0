// Every rank runs the same tests in the same order.

#include <mpi.h>

#include <cstdio>

#include <gtest/gtest.h>

#include "base/environment.hpp"
#include "support/harness.hpp"

namespace {

class InStep final : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& /*test*/) override { MPI_Barrier(MPI_COMM_WORLD); }

  // The other ranks might wait for this one for ever.
  void OnTestPartResult(const testing::TestPartResult& result) override {
    if (!result.failed()) return;
    std::fprintf(stderr, "%s:%d: %s\n", result.file_name(), result.line_number(), result.message());
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
};

}  // namespace

int main(int argc, char** argv) {
  headrace::test::set_up_harness(&argc, argv);
  const bool single = headrace::environment("HEADRACE_TEST_SINGLE_THREADED_MPI").has_value();
  int provided = 0;
  int rank = 0;
  MPI_Init_thread(&argc, &argv, single ? MPI_THREAD_FUNNELED : MPI_THREAD_MULTIPLE, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
  if (rank != 0) delete listeners.Release(listeners.default_result_printer());
  listeners.Append(new InStep);
  const int status = headrace::test::run_tests();
  MPI_Finalize();
  return status;
}
