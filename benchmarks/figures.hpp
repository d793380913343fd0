#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace headrace::bench {

// Prints the median and the range of the samples, under the title of their table. Where FIGURES_FILE is set they also
// go there as a line of JSON, as those of figures.py do. The charts find a figure by its table and name.
void report(const std::string& table, const std::string& name, std::string_view unit, std::vector<double> samples);

}  // namespace headrace::bench
