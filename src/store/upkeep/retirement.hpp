#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "store/disk/lease.hpp"

// Work that began before a pack was retired may still rely on it. gc therefore notes, under the token with which it
// retired some packs, which leases were running just afterwards.
namespace headrace::store {

void write_retirement(Disk& disk, Lease& lease, const std::string& token, const std::vector<LeaseName>& running);

// The tokens of the leases that each retirement waits for. One whose note is missing or damaged is left out; its packs
// must be retired again.
using Retirements = std::map<std::string, std::vector<std::string>>;
Retirements read_retirements(Disk& disk);

void remove_retirements_except(Disk& disk, const std::set<std::string>& tokens);

bool is_running(const std::vector<LeaseName>& running, std::string_view token);

}  // namespace headrace::store
