#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <string>
#include <vector>

#include "store/disk/disk.hpp"

namespace headrace::test {

// A disk that knows what has been synced, and so can show what a power cut would leave. Killing a process cannot,
// because the page cache survives it.
class MemoryDisk final : public store::Disk {
 public:
  struct Operation {
    std::string name;
    std::string path;
    bool writes;
  };
  // Called before each operation, with no lock held. It may throw to fail the operation, or use another handle.
  using Hook = std::function<void(const Operation&)>;

  MemoryDisk();

  // The same disk, as another process sees it.
  [[nodiscard]] std::shared_ptr<MemoryDisk> handle(Hook hook = {}) const;

  enum class Survivors {
    all,
    synced,
    some,  // Each folder keeps a random number of its unsynced changes.
  };
  [[nodiscard]] std::shared_ptr<MemoryDisk> copy(Survivors survivors = Survivors::all, std::uint64_t seed = 0) const;

  void pass_time(std::chrono::seconds time);
  // From now on there is room for only this much more. Files and folders take whole blocks of 4 KiB.
  void leave_room(std::uint64_t bytes);
  // Every file, by its path.
  [[nodiscard]] std::map<std::string, Bytes> files(const std::string& folder = {}) const;
  [[nodiscard]] std::uint64_t bytes_in(const std::string& folder) const;
  void overwrite(const std::string& path, const Bytes& bytes);

  [[nodiscard]] const std::string& location() const override { return location_; }
  std::optional<Status> status(const std::string& path) override;
  std::vector<std::string> list(const std::string& folder) override;
  std::unique_ptr<Input> open(const std::string& path) override;
  std::unique_ptr<Output> create(const std::string& path) override;
  void make_folder(const std::string& path) override;
  void rename(const std::string& from, const std::string& to) override { move(from, to, true); }
  void rename_new(const std::string& from, const std::string& to) override { move(from, to, false); }
  bool remove(const std::string& path) override;
  void sync_folder(const std::string& path) override;

 private:
  struct Node;
  struct Shared;
  class MemoryInput;
  class MemoryOutput;

  std::unique_lock<std::mutex> begin(const char* name, const std::string& path, bool writes) const;
  [[nodiscard]] std::shared_ptr<Node> find(const std::string& path) const;
  [[nodiscard]] std::shared_ptr<Node> require(const std::string& path) const;
  void link(const std::string& path, const std::shared_ptr<Node>& node);
  void require_room(const std::string& path, std::uint64_t blocks) const;
  void move(const std::string& from, const std::string& to, bool replace);

  std::string location_ = "/in/memory";
  std::shared_ptr<Shared> shared_;
  Hook hook_;
};

}  // namespace headrace::test
