#include "store/upkeep/retirement.hpp"

#include <algorithm>

#include "base/file.hpp"
#include "base/sizes.hpp"
#include "base/token.hpp"
#include "store/disk/layout.hpp"
#include "store/disk/wire.hpp"

namespace headrace::store {
namespace {

constexpr std::string_view kMagic = "HRretire";

}  // namespace

bool is_running(const std::vector<LeaseName>& running, std::string_view token) {
  return std::any_of(running.begin(), running.end(), [&](const LeaseName& lease) { return lease.token == token; });
}

void write_retirement(Disk& disk, Lease& lease, const std::string& token, const std::vector<LeaseName>& running) {
  Encoder body;
  body.text(token);
  for (const LeaseName& other : running) body.text(other.token);
  write_file(disk, lease.path(token), seal(kMagic, body.bytes()));
  disk.make_folder(kRetired);
  disk.rename(lease.path(token), join_path(kRetired, token));
}

Retirements read_retirements(Disk& disk) {
  Retirements retirements;
  for (const std::string& token : disk.list(kRetired)) {
    damage_in([&] {
      const std::string path = join_path(kRetired, token);
      const Bytes body = unseal(kMagic, read_file(disk, path, 16 * kMiB), path);
      Decoder decoder(body, path);
      decoder.require(decoder.text() == token);
      std::vector<std::string> awaited;
      while (!decoder.at_end()) awaited.push_back(decoder.text());
      retirements[token] = awaited;
    });
  }
  return retirements;
}

void remove_retirements_except(Disk& disk, const std::set<std::string>& tokens) {
  for (const std::string& token : disk.list(kRetired)) {
    if (token.size() == kTokenSize && is_hex(token) && !tokens.contains(token)) disk.remove(join_path(kRetired, token));
  }
}

}  // namespace headrace::store
