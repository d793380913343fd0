#include "flow/kernel_library.hpp"

HEADRACE_DEFINE_KERNELS(kernels) { headrace::test::define_test_kernels(kernels); }
