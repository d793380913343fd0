#include <algorithm>
#include <array>

#include <fmt/format.h>

#include <headrace/text.hpp>

#include "cli/commands.hpp"
#include "cli/console.hpp"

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
  const std::vector<SnapshotInfo> snapshots = store.snapshots();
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
  const std::vector<SnapshotInfo> all = store.snapshots();
  const auto newer = std::find_if(all.rbegin(), all.rend(), [&](const SnapshotInfo& other) {
    return !other.complete && series_of(other.name) == series_of(chosen.name) && other.sequence > chosen.sequence;
  });
  if (newer == all.rend()) return;
  console.warn(
      fmt::format("took '{}', the newest complete snapshot; '{}' is newer but incomplete", chosen.name, newer->name));
}

}  // namespace

Exit init(const Arguments& arguments, const Execution& execution, Console& console) {
  Store(arguments.store, execution).init();
  console.summary("created the store " + arguments.store);
  Json json;
  set_bytes(json, "store", arguments.store);
  console.finish(json);
  return Exit::done;
}

Exit save(const Arguments& arguments, const Execution& execution, Console& console) {
  const SaveReport report = Store(arguments.store, execution).save(arguments.paths, arguments.save);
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
  const Store store(arguments.store, execution);
  warn_of_newer(store, arguments.names[0], console);
  const RestoreReport report = store.restore(arguments.names[0], arguments.paths[0], arguments.restore);

  for (const Problem& problem : report.warnings) console.warn(fmt::format("{}: {}", problem.path, problem.reason));
  for (const Problem& problem : report.damaged) {
    console.warn(fmt::format("damaged, not restored: {}: {}", problem.path, problem.reason));
  }
  console.summary(fmt::format("restored {} into {}: {}, {} ({:.1f} s)", report.snapshot.name,
                              arguments.paths[0].native(), counted(report.files, "file"), format_size(report.bytes),
                              console.seconds()));
  console.finish({{"name", report.snapshot.name},
                  {"complete", report.snapshot.complete},
                  {"files", report.files},
                  {"bytes", report.bytes},
                  {"damaged", to_json(report.damaged)},
                  {"warnings", to_json(report.warnings)}});
  return report.damaged.empty() ? Exit::done : Exit::damage;
}

Exit list(const Arguments& arguments, const Execution& execution, Console& console) {
  const Store store(arguments.store, execution);
  for (const std::string& name : arguments.names) warn_of_newer(store, name, console);
  arguments.names.empty() ? list_snapshots(store, arguments.costs, console)
                          : list_entries(store, arguments.names[0], console);
  console.finish();
  return Exit::done;
}

Exit diff(const Arguments& arguments, const Execution& execution, Console& console) {
  constexpr std::array kKinds = {"added", "removed", "modified", "metadata"};
  console.begin_list("changes");
  const Store store(arguments.store, execution);
  for (const std::string& name : arguments.names) warn_of_newer(store, name, console);
  store.diff(arguments.names[0], arguments.names[1], [&](const Change& change) {
    const char* kind = kKinds.at(static_cast<std::size_t>(change.kind));
    if (!console.json()) return console.line(fmt::format("{:<9}{}", kind, printable(change.path)));
    Json json = {{"change", kind}};
    set_bytes(json, "path", change.path);
    console.item(json);
  });
  console.finish();
  return Exit::done;
}

Exit copy(const Arguments& arguments, const Execution& execution, Console& console) {
  const Store store(arguments.store, execution);
  warn_of_newer(store, arguments.names[0], console);
  const SnapshotInfo copied = store.copy(arguments.names[0], Store(arguments.paths[0]), {arguments.save.replace});
  console.summary(fmt::format("copied {} to {}: {}, {}; stored {} ({:.1f} s)", copied.name, arguments.paths[0].native(),
                              format_holdings(copied), format_size(copied.bytes), format_size(copied.stored_bytes),
                              console.seconds()));
  console.finish(to_json(copied));
  return Exit::done;
}

Exit verify(const Arguments& arguments, const Execution& execution, Console& console) {
  const VerifyReport report = Store(arguments.store, execution).verify();
  for (const Problem& problem : report.damaged) console.line(printable("damaged: " + problem.reason));
  Json lost = Json::array();
  for (const Loss& loss : report.lost) {
    console.line(printable(
        fmt::format("lost from snapshot {}: {}", loss.snapshot, loss.path.empty() ? "everything" : loss.path)));
    set_bytes(lost.emplace_back(Json{{"snapshot", loss.snapshot}}), "path", loss.path);
  }
  const char* verdict = report.sound()        ? "no damage"
                        : report.lost.empty() ? "damage found, but every snapshot still restores"
                                              : "damage found";
  console.summary(fmt::format("verified {}, {}, {}: {}", counted(report.snapshots, "snapshot"),
                              counted(report.chunks, "chunk"), format_size(report.stored_bytes), verdict));
  console.finish({{"sound", report.sound()},
                  {"snapshots", report.snapshots},
                  {"chunks", report.chunks},
                  {"stored_bytes", report.stored_bytes},
                  {"damaged", to_json(report.damaged)},
                  {"lost", lost}});
  return report.sound() ? Exit::done : Exit::damage;
}

Exit forget(const Arguments& arguments, const Execution& execution, Console& console) {
  const Store store(arguments.store, execution);
  const bool dry = arguments.dry_run == DryRun::yes;
  const std::vector<std::string> names =
      arguments.keep_last ? store.keep_last(*arguments.keep_last, arguments.series, arguments.dry_run)
                          : store.forget(arguments.names, arguments.dry_run);
  for (const std::string& name : names) dry ? console.line("would forget " + name) : console.summary("forgot " + name);
  if (names.empty()) {
    console.summary(arguments.series.empty() ? "nothing to forget outside any series; --series names one"
                                             : "nothing to forget in the series " + arguments.series);
  }
  console.finish({{"forgotten", names}, {"dry_run", dry}});
  return Exit::done;
}

Exit gc(const Arguments& arguments, const Execution& execution, Console& console) {
  const GcReport report = Store(arguments.store, execution).gc(arguments.dry_run);
  const bool dry = arguments.dry_run == DryRun::yes;
  for (const Problem& problem : report.damaged) {
    console.warn(fmt::format("damaged, so kept: {}: {}", problem.path, problem.reason));
  }
  std::string text = fmt::format("{} {}", dry ? "would free about" : "freed", format_size(report.freed_bytes));
  if (report.pending_bytes > 0) {
    text += fmt::format("; a later gc frees {} more, once the work now running has ended",
                        format_size(report.pending_bytes));
  }
  if (report.busy) {
    console.warn("another gc is running, so this one did nothing");
  } else {
    dry ? console.line(text) : console.summary(text);
  }
  console.finish({{"freed_bytes", report.freed_bytes},
                  {"pending_bytes", report.pending_bytes},
                  {"busy", report.busy},
                  {"dry_run", dry},
                  {"damaged", to_json(report.damaged)}});
  return report.damaged.empty() ? Exit::done : Exit::damage;
}

}  // namespace headrace::cli
