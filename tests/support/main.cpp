#include "support/harness.hpp"

int main(int argc, char** argv) {
  headrace::test::set_up_harness(&argc, argv);
  return headrace::test::run_tests();
}
