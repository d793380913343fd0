#include "cli/json.hpp"

#include <array>
#include <ctime>

#include <fmt/core.h>

namespace headrace::cli {

std::string dump(const Json& json) { return json.dump(-1, ' ', true, Json::error_handler_t::replace); }

void set_bytes(Json& object, const std::string& key, const std::string& bytes) {
  object[key] = bytes;
  if (Json::parse(dump(object[key])) == bytes) return;
  std::string digits;
  for (const char byte : bytes) digits += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  object[key + "_hex"] = digits;
}

std::string format_time(Timestamp time) {
  std::tm parts{};
  const std::time_t seconds = time.seconds;
  if (::gmtime_r(&seconds, &parts) == nullptr) return fmt::format("@{}", time.seconds);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}Z", std::int64_t{parts.tm_year} + 1900, parts.tm_mon + 1,
                     parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec);
}

Json to_json(const SnapshotInfo& snapshot) {
  Json json = {{"name", snapshot.name},
               {"sequence", snapshot.sequence},
               {"complete", snapshot.complete},
               {"readable", snapshot.readable}};
  if (!snapshot.readable) return json;
  json.update({{"time", format_time(snapshot.time)},
               {"kind", snapshot.kind == SnapshotKind::state ? "state" : "files"},
               {"files", snapshot.files},
               {"arrays", snapshot.arrays},
               {"bytes", snapshot.bytes},
               {"new_bytes", snapshot.new_bytes},
               {"stored_bytes", snapshot.stored_bytes}});
  return json;
}

Json to_json(const EntryInfo& entry) {
  constexpr std::array kKinds = {"file",         "folder",  "symlink", "pipe", "socket", "character_device",
                                 "block_device", "unsaved", "array"};
  Json json;
  set_bytes(json, "path", entry.path);
  json["kind"] = kKinds.at(static_cast<std::size_t>(entry.kind));
  if (entry.kind == EntryKind::unsaved) return json;
  if (entry.kind == EntryKind::array) {
    json.update({{"size", entry.size}, {"dtype", to_string(entry.type)}, {"shape", entry.shape}});
    return json;
  }
  json.update({{"size", entry.size},
               {"mode", entry.mode},
               {"uid", entry.uid},
               {"gid", entry.gid},
               {"modified", {{"seconds", entry.modified.seconds}, {"nanoseconds", entry.modified.nanoseconds}}}});
  if (entry.kind == EntryKind::symlink) set_bytes(json, "target", entry.target);
  return json;
}

Json to_json(const std::vector<Problem>& problems) {
  Json list = Json::array();
  for (const Problem& problem : problems) {
    Json& json = list.emplace_back();
    set_bytes(json, "path", problem.path);
    json["reason"] = problem.reason;
  }
  return list;
}

Json to_json(const Error& error) { return {{"code", to_string(error.code())}, {"message", error.what()}}; }

}  // namespace headrace::cli
