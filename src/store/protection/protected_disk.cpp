#include "store/protection/protected_disk.hpp"

#include "base/environment.hpp"
#include "base/error.hpp"

namespace headrace::store {

ProtectedDisk::ProtectedDisk(std::shared_ptr<Disk> bare, Credentials credentials)
    : bare_(std::move(bare)), credentials_(std::move(credentials)) {
  if (credentials_.password == "") fail(Errc::invalid_argument, "the password is empty");
}

const std::string& ProtectedDisk::password(bool is_new) {
  if (!password_) password_ = credentials_.password ? credentials_.password : environment("HEADRACE_PASSWORD");
  if (!password_ && credentials_.ask) password_ = credentials_.ask(is_new);
  if (password_.value_or("").empty()) {
    password_.reset();
    fail(Errc::wrong_password, "{} {} a password; give one (--password-file), or set HEADRACE_PASSWORD", location(),
         is_new ? "is to be encrypted, which needs" : "is encrypted, and needs");
  }
  return *password_;
}

void ProtectedDisk::adopt(const Features& features) {
  Adopted next{features, std::nullopt};
  if (features.key) {
    const std::lock_guard lock(unlocking_);
    if (!unlocked_ || unlocked_->features != features) {
      next.keys = unwrap_key(*features.key, password(false), features.parity);
      if (!next.keys) {
        password_.reset();
        fail(Errc::wrong_password, "that is not the password of {}", location());
      }
      unlocked_ = next;
    }
    next = *unlocked_;
  } else if (credentials_.password) {
    // Else whoever can write to the folder could make us save in the clear, or restore what they like.
    fail(Errc::wrong_password, "a password was given, but {} is not encrypted; leave it out, or name another store",
         location());
  }
  const std::lock_guard lock(mutex_);
  adopted_ = next;
}

Features ProtectedDisk::make_features(const Protection& protection) {
  check_protection(protection);
  if (!protection.encrypted && !credentials_.password) return {std::nullopt, protection.parity};
  const std::lock_guard lock(unlocking_);
  const NewKey key = make_key(password(true), protection.password_cost, protection.parity);
  return unlocked_.emplace(Adopted{{key.wrapped, protection.parity}, key.keys}).features;
}

ProtectedDisk::Adopted ProtectedDisk::adopted() const {
  const std::lock_guard lock(mutex_);
  if (!adopted_) fail(Errc::not_a_store, "there is no store at {}", location());
  return *adopted_;
}

std::unique_ptr<StripedFile> ProtectedDisk::open_stripes(const std::string& path) {
  const Parity parity = adopted().features.parity;
  return parity == Parity{} ? nullptr : std::make_unique<StripedFile>(bare_->open(path), path, parity, rebuilt_);
}

std::unique_ptr<Disk::Input> ProtectedDisk::open(const std::string& path) {
  std::unique_ptr<Input> file = open_stripes(path);
  if (!file) file = bare_->open(path);
  const std::optional<Keys> keys = adopted().keys;
  return keys ? decrypt_from(std::move(file), keys->files, path) : std::move(file);
}

std::unique_ptr<Disk::Output> ProtectedDisk::create(const std::string& path) {
  const auto [features, keys] = adopted();
  auto file = features.parity == Parity{} ? bare_->create(path) : create_with_parity(*bare_, path, features.parity);
  return keys ? encrypt_into(std::move(file), keys->files) : std::move(file);
}

std::uint64_t ProtectedDisk::stored_size(std::uint64_t size) const {
  const auto [features, keys] = adopted();
  if (keys) size = encrypted_size(size);
  return features.parity == Parity{} ? size : size_with_parity(size, features.parity);
}

std::optional<Blake3Key> ProtectedDisk::key_for_names() const {
  const std::optional<Keys> keys = adopted().keys;
  return keys ? std::optional(keys->names) : std::nullopt;
}

}  // namespace headrace::store
