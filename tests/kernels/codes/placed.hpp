#pragma once

#include <algorithm>

#include <gtest/gtest.h>

#include "support/data.hpp"

namespace headrace::test {

// A copy of some bytes in host or device memory, `skew` past the start of an allocation. They reach its very end, so
// that going too far shows under a sanitizer.
class Placed {
 public:
  Placed(const Stream& stream, ByteView bytes, Memory memory, std::size_t skew = 0)
      : stream_(stream), skew_(skew), host_(skew + bytes.size(), kGuard) {
    std::copy(bytes.begin(), bytes.end(), host_.data() + skew);
    whole_ = {host_.data(), host_.size(), Memory::host};
    if (memory == Memory::host) return;
    buffer_ = {stream.device(), host_.size()};
    stream.copy(buffer_.span(), whole_);
    stream.synchronize();
    whole_ = buffer_.span();
  }

  [[nodiscard]] Span span() const { return whole_.subspan(skew_); }

  [[nodiscard]] Bytes read() const {
    Bytes bytes(whole_.size());
    stream_.copy({bytes.data(), bytes.size(), Memory::host}, whole_);
    stream_.synchronize();
    EXPECT_EQ(Bytes(bytes.data(), bytes.data() + skew_), Bytes(skew_, kGuard)) << "bytes before the span were written";
    return {bytes.data() + skew_, bytes.data() + bytes.size()};
  }

 private:
  static constexpr std::byte kGuard{0xc3};

  Stream stream_;
  std::size_t skew_;
  Bytes host_;
  Buffer buffer_;
  Span whole_;
};

inline Memory random_memory(std::mt19937_64& random) { return random() % 2 == 0 ? Memory::host : Memory::device; }

inline testing::AssertionResult same_bytes(ByteView actual, ByteView expected) {
  const auto [ours, theirs] = std::mismatch(actual.begin(), actual.end(), expected.begin(), expected.end());
  if (ours == actual.end() && theirs == expected.end()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "byte " << ours - actual.begin() << " of " << expected.size() << " differs";
}

template <class Action>
testing::AssertionResult is_refused(std::string_view saying, const Action& action) {
  try {
    action();
    return testing::AssertionFailure() << "it was accepted";
  } catch (const Error& error) {
    if (error.code() == Errc::invalid_argument &&
        std::string_view(error.what()).find(saying) != std::string_view::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << error.code() << ": " << error.what();
  }
}

}  // namespace headrace::test
