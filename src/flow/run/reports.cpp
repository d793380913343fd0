#include "flow/run/reports.hpp"

#include <algorithm>

namespace headrace::flow {
namespace {

// What adds up, or peaks, over ranks and over runs alike.
void add_amounts(Report& to, const Report& from) {
  for (const auto amount : {&Report::tasks, &Report::bytes_moved, &Report::read_bytes, &Report::written_bytes,
                            &Report::spill_read_bytes, &Report::spill_written_bytes, &Report::sent_bytes}) {
    to.*amount += from.*amount;
  }
  for (const auto peak : {&Report::peak_device_bytes, &Report::peak_host_bytes, &Report::peak_spill_bytes}) {
    to.*peak = std::max(to.*peak, from.*peak);
  }
}

}  // namespace

Report& Report::operator+=(const Report& later) {
  add_amounts(*this, later);
  least_bytes_moved += later.least_bytes_moved;
  for (const auto time : {&Report::expected_seconds, &Report::planning_seconds, &Report::seconds})
    this->*time += later.*time;
  if (order.find(later.order) == std::string::npos) order += (order.empty() ? "" : "; ") + later.order;
  for (std::size_t index = 0; index < later.devices.size(); ++index) {
    const DeviceUse& more = later.devices[index];
    if (index == devices.size()) devices.push_back({more.name, more.rank});
    DeviceUse& use = devices[index];
    use.peak_bytes = std::max(use.peak_bytes, more.peak_bytes);
    for (const auto amount : {&DeviceUse::uploaded_bytes, &DeviceUse::downloaded_bytes, &DeviceUse::peer_bytes})
      use.*amount += more.*amount;
  }
  return *this;
}

Report join_ranks(std::span<const Report> reports) {
  Report all = reports.front();
  for (const Report& each : reports.subspan(1)) {
    add_amounts(all, each);
    all.devices.insert(all.devices.end(), each.devices.begin(), each.devices.end());
    all.expected_seconds = std::max(all.expected_seconds, each.expected_seconds);
    all.planning_seconds = std::max(all.planning_seconds, each.planning_seconds);
  }
  return all;
}

}  // namespace headrace::flow
