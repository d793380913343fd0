#include "flow/functors.hpp"

namespace headrace::test {

Functors functors_for_gpu() { return make_functors(); }

}  // namespace headrace::test
