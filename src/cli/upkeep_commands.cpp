#include <fmt/format.h>

#include <headrace/text.hpp>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/password.hpp"

namespace headrace::cli {
namespace {

Exit show_verdict(const VerifyReport& report, Json json, Console& console) {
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
  json.update({{"sound", report.sound()},
               {"snapshots", report.snapshots},
               {"chunks", report.chunks},
               {"stored_bytes", report.stored_bytes},
               {"damaged", to_json(report.damaged)},
               {"lost", lost}});
  console.finish(json);
  return report.sound() ? Exit::done : Exit::damage;
}

}  // namespace

Exit verify(const Arguments& arguments, const Execution& execution, Console& console) {
  return show_verdict(open_store(arguments, execution).verify(), Json::object(), console);
}

Exit repair(const Arguments& arguments, const Execution& execution, Console& console) {
  const RepairReport report = open_store(arguments, execution).repair();
  Json repaired = Json::array();
  for (const std::string& path : report.repaired) {
    console.line(printable("repaired: " + path));
    set_bytes(repaired.emplace_back(), "path", path);
  }
  return show_verdict(report.after, {{"repaired", repaired}}, console);
}

Exit forget(const Arguments& arguments, const Execution& execution, Console& console) {
  const Store store = open_store(arguments, execution);
  const bool dry = arguments.dry_run;
  const std::vector<std::string> names = arguments.keep_last
                                             ? store.keep_last(*arguments.keep_last, arguments.series, {dry})
                                             : store.forget(arguments.names, {dry});
  for (const std::string& name : names) dry ? console.line("would forget " + name) : console.summary("forgot " + name);
  if (names.empty()) {
    console.summary(arguments.series.empty() ? "nothing to forget outside any series; --series names one"
                                             : "nothing to forget in the series " + arguments.series);
  }
  console.finish({{"forgotten", names}, {"dry_run", dry}});
  return Exit::done;
}

Exit gc(const Arguments& arguments, const Execution& execution, Console& console) {
  const GcReport report = open_store(arguments, execution).gc({arguments.dry_run});
  const bool dry = arguments.dry_run;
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
