#pragma once

#include <atomic>
#include <chrono>
#include <string>
#include <thread>
#include <vector>

#include "store/disk/disk.hpp"

namespace headrace::store {

// A lease that shows no sign of life for this long is revoked. That is safe even if its owner is only asleep.
inline constexpr std::chrono::minutes kLeaseLife{30};

struct LeaseName {
  std::string token;
  bool is_gc = false;
};

// A folder that shows gc that some work is running. The work prepares its files there, and changes the store only by
// renames from or into it. So once the folder is gone, the work can do nothing more.
class Lease {
 public:
  enum class Purpose { save, gc };

  // Up to `guests` other processes may work under it.
  Lease(Disk& disk, Purpose purpose, std::uint32_t guests = 0);
  // Works under another's lease, as one of its guests. Each place, counted from 0, can be taken once.
  Lease(Disk& disk, std::string name, std::uint32_t guests, std::uint32_t place);
  ~Lease();

  [[nodiscard]] const std::string& name() const { return name_; }

  [[nodiscard]] const std::string& token() const { return token_; }
  [[nodiscard]] std::string path(std::string_view name) const;
  // 32 hex digits that name nothing else, and start with the token.
  std::string new_id();

  // Revokes and clears away the leases that are dead, and gives the others apart from this one.
  std::vector<LeaseName> others_running();

  // Runs `work`, and reports a failure as Errc::lease_lost where that is its cause.
  template <class Work>
  auto guard(const Work& work) {
    try {
      return work();
    } catch (const Error&) {
      require_held();
      throw;
    }
  }
  void require_held();

 private:
  void beat();

  Disk& disk_;
  const std::string token_;
  const std::string name_;
  // The owner and its guests take the numbers in turn.
  const std::uint64_t id_step_;
  std::atomic<std::uint64_t> next_id_ = 0;
  std::jthread heart_;  // Only the owner has one.
};

// As Lease::others_running, but changes nothing and so judges no lease by its age.
std::vector<LeaseName> peek_at_leases(Disk& disk);
bool is_lease_name(std::string_view name);

}  // namespace headrace::store
