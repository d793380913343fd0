#include "headrace/cipher.hpp"

#include <openssl/evp.h>

#include <numeric>

#include "kernels/codes/placed.hpp"
#include "kernels/codes/poly1305.hpp"
#include "kernels/codes/reference/codes.hpp"
#include "kernels/codes/staging.hpp"
#include "support/devices.hpp"

namespace headrace::test {
namespace {

using reference::Sealed;

constexpr std::size_t kTile = 2 * kKiB;
constexpr std::size_t kPiece = 32 * kKiB;

Bytes from_hex(std::string_view text) {
  Bytes bytes(text.size() / 2);
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    bytes[i] = static_cast<std::byte>(std::stoi(std::string(text.substr(2 * i, 2)), nullptr, 16));
  }
  return bytes;
}

std::string hex_of(const CipherTag& tag) { return hex(std::as_bytes(std::span(tag))); }

template <class T>
T random_value(std::uint64_t seed) {
  return load<T>(random_bytes(sizeof(T), seed).data());
}

Sealed seal_with_openssl(const CipherKey& key, const CipherNonce& nonce, ByteView associated, ByteView message) {
  const std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> context(EVP_CIPHER_CTX_new(),
                                                                                EVP_CIPHER_CTX_free);
  Sealed sealed{Bytes(message.size())};
  int written = 0;
  const auto feed = [&](ByteView from, std::byte* to) {
    return from.empty() || EVP_EncryptUpdate(context.get(), reinterpret_cast<std::uint8_t*>(to), &written,
                                             reinterpret_cast<const std::uint8_t*>(from.data()), from.size()) == 1;
  };
  EXPECT_TRUE(EVP_EncryptInit_ex(context.get(), EVP_chacha20_poly1305(), nullptr, key.data(), nonce.data()) == 1 &&
              feed(associated, nullptr) && feed(message, sealed.text.data()) &&
              EVP_EncryptFinal_ex(context.get(), sealed.tag.data(), &written) == 1 &&
              EVP_CIPHER_CTX_ctrl(context.get(), EVP_CTRL_AEAD_GET_TAG, sizeof sealed.tag, sealed.tag.data()) == 1);
  return sealed;
}

// RFC 8439, section 2.8.2.
struct RfcExample {
  CipherKey key = load<CipherKey>(from_hex("808182838485868788898a8b8c8d8e8f909192939495969798999a9b9c9d9e9f").data());
  CipherNonce nonce = load<CipherNonce>(from_hex("070000004041424344454647").data());
  Bytes associated = from_hex("50515253c0c1c2c3c4c5c6c7");
  ByteView message = bytes_of(
      "Ladies and Gentlemen of the class of '99: If I could offer you only one tip for the future, sunscreen would be "
      "it.");
  std::string text =
      "d31a8d34648e60db7b86afbc53ef7ec2a4aded51296e08fea9e2b5a736ee62d63dbea45e8ca9671282fafb69da92728b1a71de0a9e060b29"
      "05d6a5b67ecd3b3692ddbd7f2d778b8c9803aee328091b58fab324e4fad675945585808b4831d7bc3ff4def08e4b7a9de576d26586cec64b"
      "6116";
  std::string tag = "1ae10b594f09e26a7e902ecbd0600691";
};

TEST(CipherReference, EqualsTheRfc) {
  const RfcExample rfc;
  const Sealed sealed = reference::seal(rfc.key, rfc.nonce, rfc.associated, rfc.message);
  EXPECT_EQ(hex(sealed.text), rfc.text);
  EXPECT_EQ(hex_of(sealed.tag), rfc.tag);
  // Section 2.5.2.
  EXPECT_EQ(hex_of(reference::poly1305(from_hex("85d6be7857556d337f4452fe42d506a80103808afb0db2fd4abff6af4149f51b"),
                                       bytes_of("Cryptographic Forum Research Group"))),
            "a8061dc1305136c6c22b8baf0c0127a9");
}

TEST(CipherReference, EqualsOpenssl) {
  for (const std::size_t size : sizes_around({16, 64, kTile, kPiece})) {
    const auto key = random_value<CipherKey>(size);
    const auto nonce = random_value<CipherNonce>(size + 1);
    const Bytes associated = random_bytes(size % 50, 1);
    const Bytes message = random_bytes(size, 2);
    const Sealed ours = reference::seal(key, nonce, associated, message);
    const Sealed theirs = seal_with_openssl(key, nonce, associated, message);
    EXPECT_TRUE(same_bytes(ours.text, theirs.text));
    EXPECT_EQ(ours.tag, theirs.tag) << size;
  }
}

// Keys that ChaCha20 makes all but never meet the longest carries, or a sum between the modulus and 2^130.
TEST(Poly1305Arithmetic, EqualsTheReferenceAtTheExtremes) {
  std::mt19937_64 random(1);
  const auto extreme = [&] {
    poly1305::Words words{};
    words.fill(random() % 2 == 0 ? 0 : ~0U);
    words[0] ^= random() % 8;
    if (random() % 4 == 0) words[1 + random() % 3] ^= 1U << random() % 32;
    return words;
  };
  for (int trial = 0; trial < 20'000; ++trial) {
    const std::array<poly1305::Words, 2> key = {extreme(), extreme()};
    std::vector<poly1305::Words> blocks(1 + random() % 4);
    std::generate(blocks.begin(), blocks.end(), extreme);
    const poly1305::Number point = poly1305::point(key[0]);
    poly1305::Number sum{};
    for (const poly1305::Words& block : blocks) sum = poly1305::multiply_add(sum, point, poly1305::coefficient(block));
    ASSERT_EQ(std::bit_cast<CipherTag>(poly1305::tag(poly1305::multiply_add(sum, point), key[1])),
              reference::poly1305(std::as_bytes(std::span(key)), std::as_bytes(std::span(blocks))))
        << "trial " << trial;
  }
}

struct Shape {
  std::size_t size = 0;
  std::size_t associated_size = 0;
  // Bytes left out before it, in the input and in the output.
  std::size_t from_gap = 0;
  std::size_t to_gap = 0;
};

struct Memories {
  Memory from = Memory::device;
  std::optional<Memory> to = Memory::device;  // Without one, messages are overwritten.
  Memory associated = Memory::device;
};

class CipherKernels : public DeviceTest {
 protected:
  // Seals the batch and opens it again. All bytes around the messages must stay as they were.
  void expect_openssl(const std::vector<Shape>& shapes, const Memories& memories = {}) {
    std::size_t from_size = 0;
    std::size_t to_size = 0;
    std::size_t longest_associated = 0;
    for (const Shape& shape : shapes) {
      from_size += shape.from_gap + shape.size;
      to_size += shape.to_gap + shape.size;
      longest_associated = std::max(longest_associated, shape.associated_size);
    }
    const auto key = random_value<CipherKey>(from_size);
    const Bytes plain = random_bytes(from_size, 1);
    const Bytes extra = random_bytes(longest_associated, 2);
    Bytes sealed = memories.to ? random_bytes(to_size, 3) : plain;
    const Placed from(stream(), plain, memories.from);
    const Placed apart(stream(), sealed, memories.to.value_or(Memory::host));
    const Placed associated(stream(), extra, memories.associated, 5);
    const Placed& to = memories.to ? apart : from;

    std::vector<CipherMessage> messages;
    std::vector<CipherTag> expected_tags;
    std::size_t from_at = 0;
    std::size_t to_at = 0;
    for (const Shape& shape : shapes) {
      from_at += shape.from_gap;
      to_at = memories.to ? to_at + shape.to_gap : from_at;
      const auto nonce = random_value<CipherNonce>(messages.size());
      messages.push_back({nonce, from.span().subspan(from_at, shape.size), to.span().subspan(to_at, shape.size),
                          associated.span().subspan(extra.size() - shape.associated_size)});
      const Sealed expected = seal_with_openssl(key, nonce, ByteView(extra).last(shape.associated_size),
                                                ByteView(plain).subspan(from_at, shape.size));
      std::copy(expected.text.begin(), expected.text.end(), sealed.data() + to_at);
      expected_tags.push_back(expected.tag);
      from_at += shape.size;
      to_at += shape.size;
    }

    const std::vector<CipherTag> tags = seal(key, messages);
    ASSERT_TRUE(same_bytes(to.read(), sealed));
    for (std::size_t i = 0; i < tags.size(); ++i) {
      ASSERT_EQ(tags[i], expected_tags[i]) << shapes[i].size << " bytes with " << shapes[i].associated_size;
    }

    Bytes spoilt = plain;
    for (CipherMessage& message : messages) {
      const Span back = from.span().subspan(message.from.data() - from.span().data(), message.from.size());
      std::fill_n(spoilt.data() + (back.data() - from.span().data()), back.size(), std::byte{1});
      message.from = std::exchange(message.to, back);
    }
    // Not waited for: opening must come after it.
    if (memories.to) stream().copy(from.span(), on_host(spoilt));
    EXPECT_EQ(cipher().open(key, messages, tags), std::vector<std::size_t>{});
    EXPECT_TRUE(same_bytes(from.read(), plain));
  }

  ChaCha20Poly1305& cipher() { return cipher_ ? *cipher_ : cipher_.emplace(stream()); }

  std::vector<CipherTag> seal(const CipherKey& key, std::span<const CipherMessage> messages) {
    std::vector<CipherTag> tags(messages.size());
    cipher().seal(key, messages, tags);
    return tags;
  }

 private:
  std::optional<ChaCha20Poly1305> cipher_;
};
HEADRACE_TEST_ON_EVERY_DEVICE(CipherKernels);

TEST_P(CipherKernels, EqualsTheRfc) {
  const RfcExample rfc;
  const Placed text(stream(), rfc.message, Memory::device);
  const std::array messages = {CipherMessage{rfc.nonce, text.span(), text.span(), on_host(rfc.associated)}};
  EXPECT_EQ(hex_of(seal(rfc.key, messages).at(0)), rfc.tag);
  EXPECT_EQ(hex(text.read()), rfc.text);
}

TEST_P(CipherKernels, EveryShortLengthAtEveryAlignment) {
  std::vector<Shape> shapes;
  for (std::size_t size = 0; size <= 200; ++size) {
    // These gaps move the input on by one byte modulo 16 each time, and the output by three.
    for (std::size_t i = 0; i < 16; ++i) shapes.push_back({size, (size + 7 * i) % 90, 17 - size % 16, 19 - size % 16});
  }
  expect_openssl(shapes);
  expect_openssl(shapes, {.to = std::nullopt});
}

TEST_P(CipherKernels, AroundEveryBoundaryUpToTheEndOfTheBuffer) {
  for (const std::size_t size : sizes_around({16, 64, kTile - 64, kTile, kTile + 16, kPiece, 3 * kPiece})) {
    for (const std::size_t skew : {0, 1, 15}) {
      expect_openssl({{size, 0, skew, 3 * skew}});
      expect_openssl({{skew, size}});
    }
    expect_openssl({{size, size, 7}}, {.to = std::nullopt});
  }
}

TEST_P(CipherKernels, RandomBatchesInEveryMixOfMemories) {
  std::mt19937_64 random(1);
  expect_openssl({});
  for (const Memory from : {Memory::host, Memory::device}) {
    for (const std::optional<Memory> to : {std::optional<Memory>(), {Memory::host}, {Memory::device}}) {
      for (const Memory associated : {Memory::host, Memory::device}) {
        std::vector<Shape> shapes(60);
        for (Shape& shape : shapes) {
          shape = {random_size(300'000, random), random_size(70'000, random), random_size(20, random),
                   random_size(20, random)};
        }
        expect_openssl(shapes, {from, to, associated});
      }
    }
  }
}

TEST_P(CipherKernels, MoreMessagesThanOneJobTakes) {
  std::vector<Shape> shapes(90'000);
  for (std::size_t i = 0; i < shapes.size(); ++i) shapes[i] = {i % 7 < 3 ? 0 : i % 61, i % 5 == 0 ? i % 19 : 0};
  expect_openssl(shapes);
}

TEST_P(CipherKernels, MoreHostMemoryThanIsStagedAtOnce) {
  constexpr std::size_t kRoom = kernels::Staging::kRoom;
  expect_openssl({{100, 9}, {kRoom + 1, 3, 1, 2}, {kRoom - 64}, {64}, {1}}, {Memory::host, Memory::host, Memory::host});
}

TEST_P(CipherKernels, AnyAlteredBitGivesZerosAndSparesTheOtherMessages) {
  enum Alteration { kNone, kFirstByte, kLastByte, kAssociated, kNonce, kTag, kCutShort, kAlterations };
  const auto key = random_value<CipherKey>(1);
  const Bytes extra = random_bytes(41);
  Bytes altered_extra = extra;
  altered_extra.back() ^= std::byte{0x80};
  for (const Memory memory : {Memory::device, Memory::host}) {
    std::vector<Placed> texts;
    std::vector<Bytes> expected;
    std::vector<CipherMessage> messages;
    std::vector<CipherTag> tags;
    std::vector<std::size_t> altered;
    for (const std::size_t size : {1UL, 100UL, kTile, 2 * kPiece + 5}) {
      for (int how = kNone; how < kAlterations; ++how) {
        const std::size_t index = messages.size();
        const Bytes plain = random_bytes(size, index);
        auto nonce = random_value<CipherNonce>(index);
        auto [text, tag] = seal_with_openssl(key, nonce, extra, plain);
        if (how == kFirstByte) text.front() ^= std::byte{1};
        if (how == kLastByte) text.back() ^= std::byte{0x80};
        if (how == kNonce) nonce[index % nonce.size()] ^= 4;
        if (how == kTag) tag[index % tag.size()] ^= 0x80;
        if (how == kCutShort) text.pop_back();
        const Span span = texts.emplace_back(stream(), text, memory, index % 16).span();
        messages.push_back({nonce, span, span, on_host(how == kAssociated ? altered_extra : extra)});
        tags.push_back(tag);
        expected.push_back(how == kNone ? plain : Bytes(text.size()));
        if (how != kNone) altered.push_back(index);
      }
    }
    EXPECT_EQ(cipher().open(key, messages, tags), altered);
    for (std::size_t i = 0; i < texts.size(); ++i) EXPECT_TRUE(same_bytes(texts[i].read(), expected[i])) << i;
  }
}

TEST_P(CipherKernels, AnotherKeyOpensNothing) {
  constexpr std::size_t kSize = 33;
  std::vector<CipherMessage> messages(5000);
  const Placed text(stream(), random_bytes(kSize * messages.size()), Memory::device);
  for (std::size_t i = 0; i < messages.size(); ++i) {
    messages[i] = {random_value<CipherNonce>(i), text.span().subspan(kSize * i, kSize),
                   text.span().subspan(kSize * i, kSize)};
  }
  std::vector<std::size_t> all(messages.size());
  std::iota(all.begin(), all.end(), 0);
  const std::vector<CipherTag> tags = seal(random_value<CipherKey>(1), messages);
  EXPECT_EQ(cipher().open(random_value<CipherKey>(2), messages, tags), all);
  EXPECT_TRUE(same_bytes(text.read(), Bytes(text.span().size())));
}

TEST_P(CipherKernels, RefusesWhatCannotBeBeforeWritingAnything) {
  const Bytes bytes = random_bytes(60);
  const Placed placed(stream(), bytes, Memory::device);
  const auto at = [&](std::size_t offset, std::size_t size = 10) { return placed.span().subspan(offset, size); };
  const CipherMessage sound{{}, at(50), at(50)};
  const auto sealing = [&](const CipherMessage& message) {
    return [&, message] { return seal({}, std::array{sound, message}); };
  };
  const Span endless(at(0).data(), 256 * kGiB - 63, Memory::device);
  EXPECT_TRUE(is_refused("message 1 has 10 bytes and room for 11", sealing({{}, at(0), at(20, 11)})));
  EXPECT_TRUE(is_refused("0 to 274877906880", sealing({{}, endless, endless})));
  EXPECT_TRUE(is_refused("0 to 274877906880", sealing({{}, {}, {}, endless})));
  EXPECT_TRUE(is_refused("overwrite its input", sealing({{}, at(0), at(9)})));
  EXPECT_TRUE(is_refused("overwrite its input", sealing({{}, at(0), at(20), at(29)})));
  EXPECT_TRUE(is_refused("each takes one", [&] { cipher().seal({}, std::array{sound}, {}); }));
  EXPECT_TRUE(is_refused("each takes one", [&] { return cipher().open({}, std::array{sound}, {}); }));
  EXPECT_TRUE(same_bytes(placed.read(), bytes));
  expect_openssl({{100}});
}

}  // namespace
}  // namespace headrace::test
