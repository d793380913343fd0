#pragma once

#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include <headrace/store.hpp>

namespace headrace::cli {

using Json = nlohmann::ordered_json;

// On one line, in ASCII.
std::string dump(const Json& json);

// Sets `key` to bytes that need not be UTF-8. If they are not, the text is approximate and KEY_hex holds them exactly.
void set_bytes(Json& object, const std::string& key, const std::string& bytes);

Json to_json(const SnapshotInfo& snapshot);
Json to_json(const EntryInfo& entry);
Json to_json(const std::vector<Problem>& problems);
Json to_json(const Error& error);

// In UTC, such as "2026-01-31T09:30:00Z".
std::string format_time(Timestamp time);

}  // namespace headrace::cli
