#include <algorithm>
#include <array>
#include <cstdlib>

#include <fmt/format.h>

#include <headrace/text.hpp>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/password.hpp"

namespace headrace::cli {
namespace {

// As ls has it.
std::string format_mode(const EntryInfo& entry) {
  std::string text = "?rwxrwxrwx";
  text[0] = std::string_view("-dlpscb?a").at(static_cast<std::size_t>(entry.kind));
  for (std::size_t bit = 0; bit < 9; ++bit) {
    if ((entry.mode & 0400U >> bit) == 0) text[1 + bit] = '-';
  }
  for (std::size_t who = 0; who < 3; ++who) {
    char& letter = text[3 + 3 * who];
    if ((entry.mode & 04000U >> who) != 0) letter = (letter == 'x' ? "sst" : "SST")[who];
  }
  return text;
}

std::string format_holdings(const SnapshotInfo& snapshot) {
  return snapshot.kind == SnapshotKind::state ? counted(snapshot.arrays, "array") : counted(snapshot.files, "file");
}

void list_snapshots(const Store& store, bool with_costs, Console& console) {
  const std::vector<SnapshotInfo> snapshots = store.list();
  const SnapshotCosts costs = with_costs ? store.costs() : SnapshotCosts();
  std::size_t width = 4;
  for (const SnapshotInfo& snapshot : snapshots) width = std::max(width, snapshot.name.size());
  constexpr std::string_view kRow = "{:<{}}  {:<20}  {:>14}  {:>9}  {:>9}{}";
  constexpr std::string_view kCosts = "  {:>9}  {:>9}";
  console.summary(snapshots.empty() ? "no snapshots"
                                    : fmt::format(kRow, "NAME", width, "TIME", "HOLDS", "SIZE", "STORED",
                                                  with_costs ? fmt::format(kCosts, "NEEDS", "OWN") : ""));
  console.begin_list("snapshots");
  for (const SnapshotInfo& snapshot : snapshots) {
    Json json = to_json(snapshot);
    std::string rest;
    if (const auto cost = costs.find(snapshot.name); cost != costs.end()) {
      json.update({{"needed_bytes", cost->second.needed_bytes}, {"own_bytes", cost->second.own_bytes}});
      rest = fmt::format(kCosts, format_size(cost->second.needed_bytes), format_size(cost->second.own_bytes));
    }
    console.item(json);
    console.line(!snapshot.readable
                     ? fmt::format("{:<{}}  damaged: its record is lost", snapshot.name, width)
                     : fmt::format(kRow, snapshot.name, width, format_time(snapshot.time), format_holdings(snapshot),
                                   format_size(snapshot.bytes), format_size(snapshot.stored_bytes),
                                   rest + (snapshot.complete ? "" : "  incomplete")));
  }
}

void list_entries(const Store& store, const std::string& name, Console& console) {
  const bool state = store.snapshot(name).kind == SnapshotKind::state;
  console.begin_list("entries");
  store.list(name, [&](const EntryInfo& entry) {
    if (console.json()) return console.item(to_json(entry));
    if (state) {
      const std::string form = entry.kind != EntryKind::array
                                   ? "JSON"
                                   : fmt::format("{} [{}]", to_string(entry.type), fmt::join(entry.shape, ", "));
      return console.line(printable(fmt::format("{:<30} {:>12} {}", form, entry.size, entry.path)));
    }
    const std::string time = entry.kind == EntryKind::unsaved ? "not saved" : format_time(entry.modified);
    const std::string arrow = entry.kind == EntryKind::symlink ? " -> " + entry.target : "";
    console.line(
        printable(fmt::format("{} {:>12} {:<20} {}{}", format_mode(entry), entry.size, time, entry.path, arrow)));
  });
}

std::string_view series_of(std::string_view name) { return name.substr(0, name.rfind('/') + 1); }

// "latest" passes over incomplete snapshots, which must not go unnoticed.
void warn_of_newer(const Store& store, std::string_view name, Console& console) {
  if (name.substr(series_of(name).size()) != "latest") return;
  const SnapshotInfo chosen = store.snapshot(name);
  const std::vector<SnapshotInfo> all = store.list();
  const auto newer = std::find_if(all.rbegin(), all.rend(), [&](const SnapshotInfo& other) {
    return !other.complete && series_of(other.name) == series_of(chosen.name) && other.sequence > chosen.sequence;
  });
  if (newer == all.rend()) return;
  console.warn(
      fmt::format("took '{}', the newest complete snapshot; '{}' is newer but incomplete", chosen.name, newer->name));
}

void warn_if_in_the_clear(const Store& store, const std::string& name, Console& console) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the command never changes its environment.
  const char* const password = std::getenv("HEADRACE_PASSWORD");
  if (password == nullptr || *password == '\0' || store.protection().encrypted) return;
  console.warn(fmt::format(
      "HEADRACE_PASSWORD is set, but {} is not encrypted; 'headrace init --encrypt' creates a store that is", name));
}

std::optional<Protection> protection_of(const std::filesystem::path& store) {
  try {
    return Store(store).protection();
  } catch (const Error& error) {
    if (error.code() != Errc::not_a_store) throw;
    return std::nullopt;
  }
}

// One password file serves each of the two that is encrypted, or is yet to be created.
std::pair<Store, Store> open_both(const Arguments& arguments, const Execution& execution, Console& console) {
  const std::filesystem::path& other = arguments.paths[0];
  const bool from_encrypted = Store(arguments.store).protection().encrypted;
  const bool to_encrypted = protection_of(other).value_or(Protection{.encrypted = !arguments.decrypt}).encrypted;
  const Credentials given = credentials_for(arguments.store, arguments.password_file);
  Credentials to = credentials_for(other, arguments.other_password_file);
  const bool shares = given.password && !to.password && to_encrypted;
  if (shares) to.password = given.password;
  if (shares && !from_encrypted) {
    console.warn(
        fmt::format("{} is not encrypted, so the password is taken for {} alone", arguments.store, other.native()));
  }
  return {Store(arguments.store, execution, from_encrypted || !shares ? given : Credentials{}), Store(other, {}, to)};
}

}  // namespace

Exit init(const Arguments& arguments, const Execution& execution, Console& console) {
  const Store store = open_store(arguments, execution);
  store.init(arguments.protection);
  const Protection made = store.protection();
  const std::string parity = fmt::format("{}+{}", made.parity.data, made.parity.parity);
  console.summary(fmt::format("created the store {}{}{}", arguments.store,
                              made.parity == Parity{} ? "" : ", with parity " + parity,
                              made.encrypted ? ", encrypted; nothing can open it if the password is lost" : ""));
  Json json = {{"encrypted", made.encrypted}, {"parity", made.parity == Parity{} ? Json() : Json(parity)}};
  set_bytes(json, "store", arguments.store);
  console.finish(json);
  return Exit::done;
}

Exit save(const Arguments& arguments, const Execution& execution, Console& console) {
  const Store store = open_store(arguments, execution);
  const SaveReport report = store.save(arguments.paths, arguments.save);
  warn_if_in_the_clear(store, arguments.store, console);
  const SnapshotInfo& snapshot = report.snapshot;
  for (const std::filesystem::path& path : arguments.paths) {
    if (std::error_code ignored; !std::filesystem::is_symlink(path, ignored)) continue;
    const std::string way_out = std::filesystem::is_directory(path) ? path.native() + '/' : "its target";
    console.warn(
        fmt::format("{} is a symlink and was saved as one; name {} to save the contents", path.native(), way_out));
  }
  for (const Problem& problem : report.unsaved) {
    console.warn(fmt::format("not saved: {}: {}", problem.path, problem.reason));
  }
  if (arguments.save.replace && snapshot.name == arguments.save.name + ".incomplete") {
    console.warn(fmt::format("'{}' is complete, so it was not replaced", arguments.save.name));
  }
  console.summary(fmt::format("saved {}{}: {}, {}; read {}, new {}, stored {} ({:.1f} s on {})", snapshot.name,
                              snapshot.complete ? "" : " (incomplete)", counted(snapshot.files, "file"),
                              format_size(snapshot.bytes), format_size(report.read_bytes),
                              format_size(snapshot.new_bytes), format_size(snapshot.stored_bytes), console.seconds(),
                              report.device));
  Json json = to_json(snapshot);
  json.update({{"read_bytes", report.read_bytes}, {"device", report.device}, {"unsaved", to_json(report.unsaved)}});
  console.finish(json);
  return snapshot.complete ? Exit::done : Exit::incomplete;
}

Exit restore(const Arguments& arguments, const Execution& execution, Console& console) {
  const Store store = open_store(arguments, execution);
  warn_of_newer(store, arguments.names[0], console);
  const RestoreReport report = store.restore(arguments.names[0], arguments.paths[0], arguments.restore);

  for (const Problem& problem : report.warnings) console.warn(fmt::format("{}: {}", problem.path, problem.reason));
  for (const Problem& problem : report.damaged) {
    console.warn(fmt::format("damaged, not restored: {}: {}", problem.path, problem.reason));
  }
  if (report.used_parity) console.warn("the store has damage, which parity made up for; 'headrace repair' mends it");
  console.summary(fmt::format("restored {} into {}: {}, {} ({:.1f} s)", report.snapshot.name,
                              arguments.paths[0].native(), counted(report.files, "file"), format_size(report.bytes),
                              console.seconds()));
  console.finish({{"name", report.snapshot.name},
                  {"complete", report.snapshot.complete},
                  {"files", report.files},
                  {"bytes", report.bytes},
                  {"damaged", to_json(report.damaged)},
                  {"warnings", to_json(report.warnings)},
                  {"used_parity", report.used_parity}});
  return report.damaged.empty() ? Exit::done : Exit::damage;
}

Exit list(const Arguments& arguments, const Execution& execution, Console& console) {
  const Store store = open_store(arguments, execution);
  for (const std::string& name : arguments.names) warn_of_newer(store, name, console);
  arguments.names.empty() ? list_snapshots(store, arguments.costs, console)
                          : list_entries(store, arguments.names[0], console);
  console.finish();
  return Exit::done;
}

Exit diff(const Arguments& arguments, const Execution& execution, Console& console) {
  constexpr std::array kKinds = {"added", "removed", "modified", "metadata"};
  console.begin_list("changes");
  const Store store = open_store(arguments, execution);
  for (const std::string& name : arguments.names) warn_of_newer(store, name, console);
  store.diff(arguments.names[0], arguments.names[1], [&](const Change& change) {
    const char* kind = kKinds.at(static_cast<std::size_t>(change.kind));
    if (!console.json()) return console.line(fmt::format("{:<9}{}", kind, printable(change.path)));
    Json json = {{"kind", kind}};
    set_bytes(json, "path", change.path);
    console.item(json);
  });
  console.finish();
  return Exit::done;
}

Exit copy(const Arguments& arguments, const Execution& execution, Console& console) {
  const auto [store, other] = open_both(arguments, execution, console);
  warn_of_newer(store, arguments.names[0], console);
  const SnapshotInfo copied = store.copy(arguments.names[0], other, {arguments.save.replace, arguments.decrypt});
  warn_if_in_the_clear(other, arguments.paths[0], console);
  console.summary(fmt::format("copied {} to {}: {}, {}; stored {} ({:.1f} s)", copied.name, arguments.paths[0].native(),
                              format_holdings(copied), format_size(copied.bytes), format_size(copied.stored_bytes),
                              console.seconds()));
  console.finish(to_json(copied));
  return Exit::done;
}

}  // namespace headrace::cli
