// Offsets beyond 32 bits. Only a GPU is sure to have the memory.

#include "base/sizes.hpp"
#include "headrace/bloom.hpp"
#include "headrace/cipher.hpp"
#include "headrace/erasure.hpp"
#include "kernels/codes/placed.hpp"
#include "kernels/codes/reference/codes.hpp"
#include "support/devices.hpp"

namespace headrace::test {
namespace {

constexpr std::uint64_t kSize = 4 * kGiB + kMiB + 7;
constexpr std::uint64_t kTail = 2 * kMiB;

class LargeCodes : public DeviceTest {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    if (IsSkipped()) return;
    if (device().backend().spare_memory() < 3 * kSize) GTEST_SKIP() << "the GPU has too little memory";
  }

  // Its period does not divide 4 GiB, so an offset that wraps finds other bytes.
  [[nodiscard]] Buffer noise() const {
    const Buffer period = upload(random_bytes(9'999'991));
    Buffer buffer(device(), kSize);
    for (std::uint64_t at = 0; at < kSize; at += period.size()) {
      const std::uint64_t size = std::min(period.size(), kSize - at);
      stream().copy(buffer.span().subspan(at, size), period.span().subspan(0, size));
    }
    stream().synchronize();
    return buffer;
  }
};
INSTANTIATE_TEST_SUITE_P(, LargeCodes, testing::Values("cuda"), [](const auto& parameter) { return parameter.param; });

TEST_P(LargeCodes, BloomFilter) {
  BloomFilter filter(stream(), 8 * kGiB);
  const Bytes greatest(32, std::byte{0xff});
  std::byte answer{7};
  filter.query(on_host(greatest), {&answer, 1, Memory::host});
  EXPECT_EQ(answer, std::byte{0});
  filter.insert(on_host(greatest));
  filter.query(on_host(greatest), {&answer, 1, Memory::host});
  EXPECT_EQ(answer, std::byte{1});
  EXPECT_EQ(download(filter.bits().subspan(8 * kGiB - 1)), Bytes{std::byte{0x80}});
}

TEST_P(LargeCodes, ReedSolomon) {
  const Buffer data = noise();
  const Buffer parity(device(), kSize - 1);
  const std::array<ConstSpan, 2> stripes = {data.span().subspan(0, kSize - 1), data.span().subspan(1)};
  ReedSolomon(stream(), 2, 1).encode(stripes, std::array{parity.span()});
  const auto tail = [&](ConstSpan stripe) { return download(stripe.subspan(stripe.size() - kTail)); };
  EXPECT_TRUE(same_bytes(tail(parity.span()), reference::parity_stripes({tail(stripes[0]), tail(stripes[1])}, 1)[0]));
}

// OpenSSL accepts the tag only if it covers these bytes, and gives the message back only if they are the right ones.
TEST_P(LargeCodes, ChaCha20Poly1305) {
  const Buffer plain = noise();
  const Buffer sealed(device(), kSize);
  std::array<CipherTag, 1> tags{};
  ChaCha20Poly1305(stream()).seal({1}, std::array{CipherMessage{{2}, plain.span(), sealed.span()}}, tags);

  const Stream host(Device::open("cpu"));
  const Buffer text(host.device(), kSize);
  stream().copy({text.span().data(), kSize, Memory::host}, sealed.span());
  stream().synchronize();
  EXPECT_TRUE(ChaCha20Poly1305(host).open({1}, std::array{CipherMessage{{2}, text.span(), text.span()}}, tags).empty());
  EXPECT_TRUE(same_bytes({text.span().data() + kSize - kTail, kTail}, download(plain.span().subspan(kSize - kTail))));
}

}  // namespace
}  // namespace headrace::test
