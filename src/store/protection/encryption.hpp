#pragma once

#include <memory>
#include <string>

#include "kernels/codes/host/cipher.hpp"
#include "store/disk/disk.hpp"

// A file as a salt, from which its own key follows, and blocks that are each encrypted and authenticated.
// docs/format.md has the layout.
namespace headrace::store {

using kernels::CipherKey;

std::uint64_t encrypted_size(std::uint64_t size);

// `key` is the store's key for files.
std::unique_ptr<Disk::Output> encrypt_into(std::unique_ptr<Disk::Output> file, const CipherKey& key);
// A read gives only bytes that were written at that place under that key, and otherwise throws Errc::damaged.
std::unique_ptr<Disk::Input> decrypt_from(std::unique_ptr<Disk::Input> file, const CipherKey& key, std::string path);

}  // namespace headrace::store
