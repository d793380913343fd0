#pragma once

#include <headrace/flow_pairs.hpp>

#include "workload.hpp"

namespace example {

// One customer makes half of all the sales, and each of the others a few.
struct Sales {
  explicit Sales(std::uint64_t bytes);

  [[nodiscard]] headrace::flow::Pairs in(const headrace::flow::Engine& engine) const {
    return {view(engine, customers), view(engine, cents)};
  }

  std::vector<std::int64_t> customers;
  std::vector<std::int64_t> cents;  // A refund is negative.
};

// What each customer has spent, refunds apart, as the key; and who that is, as the value. The best comes last.
headrace::flow::Pairs rank_customers(const headrace::flow::Pairs& sales);
// Whether that is what plain loops give.
bool check_customers(const Sales& sales, const std::vector<std::int64_t>& totals,
                     const std::vector<std::int64_t>& customers);

}  // namespace example
