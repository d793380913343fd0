#include "group_by.hpp"

namespace example {

using headrace::flow::Columns;

headrace::flow::Pairs rank_customers(const headrace::flow::Pairs& sales) {
  return sales.filter([](const Columns& sale) { return sale.values[0] > 0; })
      .reduce_by_key()
      .map([](const Columns& customer) {
        return Columns{customer.values[0], {customer.keys}};
      })
      .sort_by_key();
}

bool check_customers(const Sales& sales, const std::vector<std::int64_t>& totals,
                     const std::vector<std::int64_t>& customers) {
  std::vector<std::int64_t> spent(sales.customers.size());
  for (std::size_t sale = 0; sale < spent.size(); ++sale)
    spent[sales.customers[sale]] += std::max<std::int64_t>(sales.cents[sale], 0);
  const std::size_t buyers = spent.size() - std::count(spent.begin(), spent.end(), 0);
  bool right = totals.size() == buyers && customers.size() == buyers;
  for (std::size_t at = 0; right && at < buyers; ++at) {
    right = totals[at] == spent.at(customers[at]) && totals[at] != 0 &&
            (at == 0 || std::pair(totals[at - 1], customers[at - 1]) < std::pair(totals[at], customers[at]));
  }
  return right;
}

Sales::Sales(std::uint64_t bytes) : customers(bytes / 16), cents(bytes / 16) {
  in_parallel(cents.size(), [&](std::uint64_t sale, std::uint64_t end) {
    for (; sale < end; ++sale) {
      customers[sale] =
          scramble(sale, 1) >> 63 != 0 ? 0 : static_cast<std::int64_t>((scramble(sale, 2) >> 24) % (cents.size() / 2));
      cents[sale] = static_cast<std::int64_t>(scramble(sale, 3) >> 50) - 1000;
    }
  });
}

}  // namespace example
