#include "support/harness.hpp"

#include <unistd.h>

#include <cstdlib>

#include <gtest/gtest.h>

namespace headrace::test {
namespace {

// A test that hangs, on a GPU above all, must end even where nothing runs it with a time limit.
class Deadline final : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& /*test*/) override { ::alarm(300); }
};

}  // namespace

void set_up_harness(int* argc, char** argv) {
  ::setenv("HEADRACE_TUNING", "off", 1);  // NOLINT(concurrency-mt-unsafe)
  testing::InitGoogleTest(argc, argv);
  testing::UnitTest::GetInstance()->listeners().Append(new Deadline);
}

int run_tests() {
  if (const int status = RUN_ALL_TESTS(); status != 0) return status;
  const testing::UnitTest& tests = *testing::UnitTest::GetInstance();
  return tests.skipped_test_count() != 0 && tests.successful_test_count() == 0 ? 77 : 0;
}

}  // namespace headrace::test
