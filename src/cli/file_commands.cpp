#include <cmath>
#include <utility>

#include <fmt/core.h>

#include <headrace/text.hpp>
#include <headrace/transfer.hpp>
#include <headrace/version.hpp>

#include "cli/commands.hpp"
#include "cli/console.hpp"

namespace headrace::cli {
namespace {

// Rounded down, so that only a full match reads as 100%.
double percent(const Comparison& comparison) { return std::floor(comparison.similarity() * 10000) / 100; }

std::string_view name_of(ChunkerKind kind) {
  return kind == ChunkerKind::gear ? "gear" : kind == ChunkerKind::fixed ? "fixed" : "window";
}

Json show_tuning(Console& console) {
  const std::vector<TunedChoice> choices = list_tuning();
  if (choices.empty()) console.line("transfers: no route or piece size is measured yet; programs do that as they run");
  Json json = Json::array();
  std::string device;
  for (const TunedChoice& choice : choices) {
    if (std::exchange(device, choice.device) != choice.device) console.line("transfers on " + printable(device));
    console.line(printable(fmt::format(
        "  {:<8}up to {:<11}{:<10}in pieces of {:<11}{:.2f} GB/s", choice.operation, format_size(choice.size_bytes),
        to_string(choice.route), format_size(choice.piece_bytes), static_cast<double>(choice.bytes_per_second) / 1e9)));
    json.push_back({{"device", printable(choice.device)},
                    {"operation", printable(choice.operation)},
                    {"size_bytes", choice.size_bytes},
                    {"route", to_string(choice.route)},
                    {"piece_bytes", choice.piece_bytes},
                    {"bytes_per_second", choice.bytes_per_second}});
  }
  return json;
}

}  // namespace

Exit chunks(const Arguments& arguments, const Execution& execution, Console& console) {
  console.begin_list("chunks");
  const auto print = [&](const Chunk& chunk) {
    const std::string digest = to_xet_hex(chunk.hash);
    if (console.json()) return console.item({{"offset", chunk.offset}, {"size", chunk.size}, {"hash", digest}});
    console.line(fmt::format("{} {} {}", chunk.offset, chunk.size, digest));
  };
  chunk_file(arguments.paths[0], arguments.chunker, print, execution);
  console.finish();
  return Exit::done;
}

Exit compare(const Arguments& arguments, const Execution& execution, Console& console) {
  std::vector<ChunkerOptions> chunkers = {arguments.chunker};
  if (!arguments.chunker_chosen) {
    chunkers.clear();
    for (const ChunkerKind kind : {ChunkerKind::fixed, ChunkerKind::window, ChunkerKind::gear}) {
      chunkers.emplace_back(arguments.chunker).kind = kind;
    }
  }
  const std::vector<Comparison> results = compare_chunkers(arguments.paths[0], arguments.paths[1], chunkers, execution);
  // Of several, gear has the headline, since a store cuts that way.
  const Comparison& result = results.back();
  console.line(printable(fmt::format("{:.2f}% similar: {} of the {} in {} lie in chunks of {}", percent(result),
                                     format_size(result.shared_bytes), format_size(result.bytes),
                                     arguments.paths[1].native(), arguments.paths[0].native())));
  Json each = Json::object();
  for (std::size_t i = 0; i < results.size(); ++i) {
    const std::string name(name_of(chunkers[i].kind));
    each[name] = {{"similarity", results[i].similarity()}, {"shared_bytes", results[i].shared_bytes}};
    if (arguments.chunker_chosen) continue;
    console.line(fmt::format("  {:<8}{:6.2f}%  {}", name, percent(results[i]), format_size(results[i].shared_bytes)));
  }
  console.finish({{"similarity", result.similarity()},
                  {"bytes", result.bytes},
                  {"shared_bytes", result.shared_bytes},
                  {"chunkers", each}});
  return Exit::done;
}

Exit info(const Arguments& /*arguments*/, const Execution& /*execution*/, Console& console) {
  const DeviceList list = list_devices();
  console.line(fmt::format("headrace {}", version()));
  Json json = {{"version", version()}, {"devices", Json::array()}};
  for (const DeviceInfo& device : list.devices) {
    console.line(fmt::format("{:<8}{}, {}", device.name, device.model, format_size(device.memory_bytes)));
    json["devices"].push_back({{"name", device.name}, {"model", device.model}, {"memory_bytes", device.memory_bytes}});
  }
  if (!list.why_no_gpu.empty()) {
    console.line("no GPU: " + list.why_no_gpu);
    json["why_no_gpu"] = list.why_no_gpu;
  }
  json["tuning"] = show_tuning(console);
  console.finish(json);
  return Exit::done;
}

}  // namespace headrace::cli
