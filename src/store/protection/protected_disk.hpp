#pragma once

#include <mutex>

#include "store/protection/features.hpp"
#include "store/protection/parity.hpp"

namespace headrace::store {

// A store's disk, with the encryption and the parity that its config asks for. Files are encrypted first, so parity
// covers what is on the disk. Until `adopt` has been called, no file can be opened or created.
class ProtectedDisk final : public Disk {
 public:
  ProtectedDisk(std::shared_ptr<Disk> bare, Credentials credentials);

  // For the config.
  [[nodiscard]] Disk& bare() const { return *bare_; }

  // Slow only for a key that is new to it. Throws Errc::wrong_password.
  void adopt(const Features& features);
  // For a new store. It is also encrypted if the credentials hold a password.
  Features make_features(const Protection& protection);

  // Null in a store without parity. Its contents are still encrypted.
  std::unique_ptr<StripedFile> open_stripes(const std::string& path);
  // By all reads so far.
  [[nodiscard]] std::uint64_t rebuilt_blocks() const { return *rebuilt_; }

  std::unique_ptr<Input> open(const std::string& path) override;
  std::unique_ptr<Output> create(const std::string& path) override;
  [[nodiscard]] std::uint64_t stored_size(std::uint64_t size) const override;
  [[nodiscard]] std::optional<Blake3Key> key_for_names() const override;

  [[nodiscard]] const std::string& location() const override { return bare_->location(); }
  std::optional<Status> status(const std::string& path) override { return bare_->status(path); }
  std::vector<std::string> list(const std::string& folder) override { return bare_->list(folder); }
  void make_folder(const std::string& path) override { bare_->make_folder(path); }
  void rename(const std::string& from, const std::string& to) override { bare_->rename(from, to); }
  void rename_new(const std::string& from, const std::string& to) override { bare_->rename_new(from, to); }
  bool remove(const std::string& path) override { return bare_->remove(path); }
  void sync_folder(const std::string& path) override { bare_->sync_folder(path); }

 private:
  struct Adopted {
    Features features;
    std::optional<Keys> keys;
  };

  [[nodiscard]] Adopted adopted() const;
  const std::string& password(bool is_new);

  const std::shared_ptr<Disk> bare_;
  const Credentials credentials_;
  const std::shared_ptr<std::atomic<std::uint64_t>> rebuilt_ = std::make_shared<std::atomic<std::uint64_t>>();

  std::mutex unlocking_;
  std::optional<std::string> password_;
  std::optional<Adopted> unlocked_;  // The last key that was made or unwrapped.

  mutable std::mutex mutex_;
  std::optional<Adopted> adopted_;
};

}  // namespace headrace::store
