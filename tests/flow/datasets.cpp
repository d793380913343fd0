#include "flow/datasets.hpp"

#include <algorithm>
#include <map>
#include <numeric>

namespace headrace::test {

using flow::Reducer;

Table Table::random(std::size_t length, Spread spread, std::mt19937_64& random) {
  Table table{3};
  for (std::size_t at = 0; at < length; ++at) {
    const auto position = static_cast<double>(at);
    const double any = static_cast<double>(random() % (2 * length)) - length;
    const std::array keys{
        any, static_cast<double>(random() % 7), random() % 10 == 0 ? any : 3, std::floor(position / 3), -position, 5.0};
    table.rows.push_back({keys[static_cast<std::size_t>(spread)], position, static_cast<double>(random() % 9) - 4});
  }
  return table;
}

Table Table::filter(const std::function<bool(const Row&)>& predicate) const {
  Table table{width};
  std::copy_if(rows.begin(), rows.end(), std::back_inserter(table.rows), predicate);
  return table;
}

Table Table::sorted() const {
  Table table = *this;
  std::stable_sort(table.rows.begin(), table.rows.end(), [](const Row& a, const Row& b) { return a[0] < b[0]; });
  return table;
}

Table Table::reduced(const std::vector<Reducer>& reducers) const {
  std::map<double, std::vector<Row>> groups;
  for (const Row& row : rows) {
    std::vector<Row>& columns = groups.try_emplace(row[0], width - 1).first->second;
    for (std::size_t index = 1; index < width; ++index) columns[index - 1].push_back(row[index]);
  }
  Table table{width};
  for (const auto& [key, columns] : groups) {
    Row& row = table.rows.emplace_back(1, key);
    for (const Row& all : columns) {
      const double sum = std::accumulate(all.begin(), all.end(), 0.0);
      const auto count = static_cast<double>(all.size());
      const std::array results{sum, *std::min_element(all.begin(), all.end()),
                               *std::max_element(all.begin(), all.end()), sum / count, count};
      row.push_back(results[static_cast<std::size_t>(reducers[row.size() - 1])]);
    }
  }
  return table;
}

Table Table::joined(const Table& others) const {
  std::multimap<double, Row> by_key;
  for (const Row& row : others.rows) by_key.emplace(row[0], row);
  Table table{width + others.width - 1};
  for (const Row& own : sorted().rows) {
    for (auto [match, end] = by_key.equal_range(own[0]); match != end; ++match) {
      Row& row = table.rows.emplace_back(own);
      row.insert(row.end(), match->second.begin() + 1, match->second.end());
    }
  }
  return table;
}

flow::Pairs Table::in(const flow::Engine& engine, DType key_type) const {
  const auto column = [&](std::size_t index, DType type) {
    return Dense::of({rows.size()}, [&](const Dense::Index& at) { return rows[at[0]][index]; }).in(engine, type);
  };
  flow::Columns columns{column(0, key_type)};
  for (std::size_t index = 1; index < width; ++index)
    columns.values.push_back(column(index, index == 1 ? DType::float64 : DType::int8));
  return flow::Pairs(columns);
}

testing::AssertionResult equals(const flow::Engine& engine, const flow::Pairs& pairs, const Table& expected,
                                flow::Report* report) {
  flow::Report done = pairs.prepare();
  flow::Columns columns = pairs.columns();
  std::vector<DType> types;
  types.reserve(columns.values.size());
  for (const flow::Array& values : columns.values) types.push_back(values.type());
  if (columns.keys.type() != pairs.key_type() || types != pairs.value_types())
    return testing::AssertionFailure() << "the types are not those promised";
  if (columns.keys.shape() != Shape{expected.rows.size()} || types.size() + 1 != expected.width) {
    return testing::AssertionFailure() << columns.keys.shape()[0] << " pairs, not " << expected.rows.size();
  }
  columns.values.insert(columns.values.begin(), columns.keys);
  std::vector found(expected.width, std::vector<double>(expected.rows.size()));
  std::vector<flow::Output> outputs;
  for (std::vector<double>& column : found) {
    const flow::Output output{columns.values[outputs.size()].astype(DType::float64),
                              Span(column.data(), 8 * column.size(), Memory::host)};
    outputs.push_back(output);
  }
  done += engine.run(outputs);
  if (report != nullptr) *report += done;
  for (std::size_t at = 0; at < expected.rows.size(); ++at) {
    for (std::size_t index = 0; index < expected.width; ++index) {
      if (found[index][at] == expected.rows[at][index]) continue;
      return testing::AssertionFailure() << "pair " << at << " has " << found[index][at] << " in column " << index
                                         << ", not " << expected.rows[at][index];
    }
  }
  return testing::AssertionSuccess();
}

Entries Entries::random(const Shape& shape, std::size_t count, Pattern pattern, std::mt19937_64& random) {
  Entries entries{shape};
  for (std::size_t at = 0; at < count; ++at) {
    std::uint64_t row = random() % shape[0];
    if (pattern == Pattern::one_long_row && random() % 5 != 0) row = shape[0] / 2;
    if (pattern == Pattern::mostly_empty) row = shape[0] / 3 + row % divide_up(shape[0], 20);
    entries.rows.push_back(row);
    entries.columns.push_back((pattern == Pattern::banded ? row * shape[1] / shape[0] + random() % 5 : random()) %
                              shape[1]);
    entries.values.push_back(static_cast<double>(random() % 9) - 4);
  }
  return entries;
}

Dense Entries::times(const Dense& right) const {
  Dense product{right.shape};
  product.shape[0] = shape[0];
  const std::size_t width = right.shape.size() == 2 ? right.shape[1] : 1;
  product.values.resize(shape[0] * width);
  for (std::size_t at = 0; at < rows.size(); ++at) {
    for (std::size_t x = 0; x < width; ++x) {
      product.values[rows[at] * width + x] += (values.empty() ? 1 : values[at]) * right.values[columns[at] * width + x];
    }
  }
  return product;
}

flow::SparseMatrix Entries::in(const flow::Engine& engine) const {
  return flow::SparseMatrix::from_entries(engine, shape, as_array(rows), as_array(columns),
                                          values.empty() ? std::nullopt : std::optional(as_array(values)));
}

}  // namespace headrace::test
