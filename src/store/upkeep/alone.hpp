#pragma once

#include <algorithm>
#include <random>
#include <thread>

#include "store/disk/lease.hpp"

namespace headrace::store {

// Runs `work` under a lease that keeps every gc and repair away, but no save. False if one of those is running.
template <class Work>
bool run_alone(Disk& disk, const Work& work) {
  // Each announces itself and then looks, so two never both go on. Both may step back, hence the further tries.
  for (int attempt = 0; attempt < 3; ++attempt) {
    if (attempt > 0) std::this_thread::sleep_for(std::chrono::microseconds(std::random_device()() % 20'000));
    Lease lease(disk, Lease::Purpose::gc);
    const std::vector<LeaseName> running = lease.guard([&] { return lease.others_running(); });
    if (std::any_of(running.begin(), running.end(), [](const LeaseName& other) { return other.is_gc; })) continue;
    lease.guard([&] { work(lease); });
    return true;
  }
  return false;
}

}  // namespace headrace::store
