// Running totals of a long vector, in one pass. They are added up in double precision.

#include "workload.hpp"

namespace example {
namespace {

std::vector<Shape> shapes(std::uint64_t bytes) { return {{bytes / sizeof(float)}}; }

Array express(const std::vector<Array>& inputs, const Run& /*run*/) { return inputs[0].cumsum(0); }

bool check(const std::vector<Floats>& inputs, const Floats& result) {
  double total = 0;
  for (std::uint64_t index = 0; index < result.size(); ++index) {
    total += inputs[0][index];
    if (result[index] != static_cast<float>(total)) return false;
  }
  return true;
}

}  // namespace

const Workload kPrefixSum{"prefix-sum", shapes, express, check};

}  // namespace example
