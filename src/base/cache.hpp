#pragma once

#include <string>
#include <string_view>
#include <vector>

// What a user's programs have measured, kept as lines of text. Each topic's file is named as HEADRACE_TUNING says, with
// the topic's suffix.
namespace headrace {

// Without their ends. None where there is no file.
std::vector<std::string> read_cache(std::string_view suffix);

// Replaces the file at once. Throws where it cannot, or nothing is to be remembered.
void write_cache(std::string_view suffix, const std::vector<std::string>& lines);

}  // namespace headrace
