#pragma once

namespace headrace::test {

// Runs the tests that the arguments select, each with a deadline, and without touching what the user's own programs
// have tuned. Comes before any thread starts.
void set_up_harness(int* argc, char** argv);
// The exit status: 77 if every test was skipped.
int run_tests();

}  // namespace headrace::test
