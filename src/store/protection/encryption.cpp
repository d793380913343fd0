#include "store/protection/encryption.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/sizes.hpp"
#include "base/token.hpp"
#include "kernels/host/blake3.hpp"

namespace headrace::store {
namespace {

using kernels::Tag;

// Small, since a look-up in the index decrypts two of them.
constexpr std::uint64_t kText = 4096;
constexpr std::uint64_t kBlock = kText + sizeof(Tag);
constexpr std::uint64_t kSealedAtOnce = 64;

using Salt = std::array<std::byte, 32>;

CipherKey key_of_file(const CipherKey& key, const Salt& salt) { return blake3::hash(salt, key).bytes; }

// Marking the last block makes a file that is cut between two fail too.
kernels::Nonce nonce_of(std::uint64_t block, bool last) {
  kernels::Nonce nonce{};
  std::memcpy(nonce.data(), &block, sizeof block);
  nonce[sizeof block] = last ? 1 : 0;
  return nonce;
}

class EncryptedOutput final : public Disk::Output {
 public:
  EncryptedOutput(std::unique_ptr<Disk::Output> file, const CipherKey& key) : file_(std::move(file)) {
    fill_randomly(salt_);
    key_ = key_of_file(key, salt_);
  }

  // A full block stays open until more comes, since it may be the last.
  void append(ByteView bytes) override {
    while (!bytes.empty()) {
      if (open_.size() == kText) close_open_block(false);
      if (open_.empty() && bytes.size() > kText) {
        close(bytes.first(kText), false);
        bytes = bytes.subspan(kText);
      } else {
        const ByteView part = bytes.first(std::min<std::size_t>(bytes.size(), kText - open_.size()));
        open_.insert(open_.end(), part.begin(), part.end());
        bytes = bytes.subspan(part.size());
      }
    }
  }

  void finish() override {
    close_open_block(true);
    file_->finish();
  }

 private:
  void close_open_block(bool last) {
    close(open_, last);
    open_.clear();
  }

  void close(ByteView text, bool last) {
    if (closed_ == 0) file_->append(salt_);
    std::byte* block = &buffer_[closed_ % kSealedAtOnce * kBlock];
    const Tag tag = kernels::encrypt_on_host(key_, nonce_of(closed_, last), {}, text, block);
    std::memcpy(block + text.size(), tag.data(), sizeof tag);
    if (++closed_ % kSealedAtOnce == 0 || last) file_->append({buffer_.data(), block + text.size() + sizeof tag});
  }

  const std::unique_ptr<Disk::Output> file_;
  Salt salt_{};
  CipherKey key_{};
  Bytes open_;
  Bytes buffer_ = Bytes(kSealedAtOnce * kBlock);
  std::uint64_t closed_ = 0;
};

class EncryptedInput final : public Disk::Input {
 public:
  EncryptedInput(std::unique_ptr<Disk::Input> file, const CipherKey& key, std::string path)
      : file_(std::move(file)), path_(std::move(path)) {
    if (file_->size() < encrypted_size(0)) fail(Errc::damaged, "{} is too short", path_);
    Salt salt{};
    file_->read(0, salt);
    key_ = key_of_file(key, salt);
    const std::uint64_t stored = file_->size() - sizeof salt;
    blocks_ = divide_up(stored, kBlock);
    // A scrap at the end that is too short to hold text counts as a byte, so that reading to the end fails on it.
    size_ = (blocks_ - 1) * kText + std::max(stored - (blocks_ - 1) * kBlock, sizeof(Tag) + 1) - sizeof(Tag);
    if (stored == sizeof(Tag) && is_authentically_empty()) size_ = 0;
  }

  [[nodiscard]] std::uint64_t size() const override { return size_; }

  void read(std::uint64_t offset, std::span<std::byte> into) const override {
    if (offset > size_ || into.size() > size_ - offset) fail(Errc::truncated, "{} is cut short", path_);
    const std::uint64_t end = divide_up(offset + into.size(), kText);
    const auto buffer = std::make_unique_for_overwrite<std::byte[]>(  // NOLINT(modernize-avoid-c-arrays)
        std::min(kSealedAtOnce, end - offset / kText) * kBlock);
    while (!into.empty()) {
      std::uint64_t number = offset / kText;
      const std::uint64_t start = sizeof(Salt) + number * kBlock;
      std::span blocks(buffer.get(), std::min(std::min(kSealedAtOnce, end - number) * kBlock, file_->size() - start));
      file_->read(start, blocks);
      for (; !blocks.empty(); ++number) {
        if (blocks.size() <= sizeof(Tag)) fail(Errc::truncated, "{} is cut short", path_);
        const std::span text = blocks.first(std::min<std::size_t>(kBlock, blocks.size()) - sizeof(Tag));
        const std::size_t count = std::min<std::size_t>(into.size(), text.size() - offset % kText);
        const bool whole = count == text.size();
        if (!kernels::decrypt_on_host(key_, nonce_of(number, number + 1 == blocks_), {}, text,
                                      load<Tag>(text.data() + text.size()), whole ? into.data() : text.data())) {
          fail(Errc::damaged, "{} fails its authentication: it has been damaged or altered", path_);
        }
        if (!whole) std::memcpy(into.data(), text.data() + offset % kText, count);
        into = into.subspan(count);
        offset += count;
        blocks = blocks.subspan(text.size() + sizeof(Tag));
      }
    }
  }

 private:
  [[nodiscard]] bool is_authentically_empty() const {
    Tag tag{};
    file_->read(sizeof(Salt), std::as_writable_bytes(std::span(tag)));
    return kernels::decrypt_on_host(key_, nonce_of(0, true), {}, {}, tag, nullptr);
  }

  const std::unique_ptr<Disk::Input> file_;
  const std::string path_;
  CipherKey key_{};
  std::uint64_t blocks_ = 0;
  std::uint64_t size_ = 0;
};

}  // namespace

std::uint64_t encrypted_size(std::uint64_t size) {
  return sizeof(Salt) + size + std::max<std::uint64_t>(divide_up(size, kText), 1) * sizeof(Tag);
}

std::unique_ptr<Disk::Output> encrypt_into(std::unique_ptr<Disk::Output> file, const CipherKey& key) {
  return std::make_unique<EncryptedOutput>(std::move(file), key);
}

std::unique_ptr<Disk::Input> decrypt_from(std::unique_ptr<Disk::Input> file, const CipherKey& key, std::string path) {
  return std::make_unique<EncryptedInput>(std::move(file), key, std::move(path));
}

}  // namespace headrace::store
