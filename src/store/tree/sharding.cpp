#include "store/tree/sharding.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/token.hpp"
#include "formats/dtype.hpp"
#include "kernels/host/blake3.hpp"

namespace headrace::store {
namespace {

// A sweep can say which shards overlap, but some layouts make it compare nearly every pair.
constexpr std::uint64_t kComparisonsForEachShard = 16;

void encode_numbers(Encoder& encoder, const Shape& shape) {
  for (const std::uint64_t number : shape) encoder.number(number);
}

Shape decode_numbers(Decoder& decoder, std::size_t rank) {
  Shape shape(rank);
  for (std::uint64_t& number : shape) number = decoder.number(INT64_MAX);
  return shape;
}

// The one along which the shards start at the most places, so that a sweep compares the fewest.
std::size_t most_divided_dimension(const std::vector<Box>& shards) {
  std::pair<std::size_t, std::size_t> best{0, 0};
  for (std::size_t d = 0; d < shards[0].offset.size(); ++d) {
    Shape starts;
    for (const Box& shard : shards) starts.push_back(shard.offset[d]);
    std::sort(starts.begin(), starts.end());
    best = std::max(best, {std::unique(starts.begin(), starts.end()) - starts.begin(), d});
  }
  return best.second;
}

// Takes linear time, whatever the layout. Each place along each dimension gets a random number modulo a prime, and a
// box weighs the product of the differences between its ends. Weights add up as volumes do, and as polynomials those of
// the shards equal the array's only if they cover it once. So a wrong answer has a chance of at most rank / 2^61.
bool covers_once(const Sharding& sharding) {
  __extension__ using Wide = unsigned __int128;
  static constexpr std::uint64_t kPrime = (std::uint64_t{1} << 61) - 1;
  Blake3Key key{};
  fill_randomly(std::as_writable_bytes(std::span(key)));
  const auto number_at = [&](std::uint64_t dimension, std::uint64_t place) {
    const std::array where{dimension, place};
    return load<std::uint64_t>(blake3::hash(std::as_bytes(std::span(where)), key).bytes.data()) % kPrime;
  };
  const auto weigh = [&](const Box& box) {
    Wide weight = 1;
    for (std::size_t d = 0; d < box.shape.size(); ++d) {
      weight = weight * (kPrime + number_at(d, box.offset[d] + box.shape[d]) - number_at(d, box.offset[d])) % kPrime;
    }
    return weight;
  };
  Wide total = 0;
  for (const Box& shard : sharding.shards) total += weigh(shard);
  return total % kPrime == weigh({Shape(sharding.shape.size()), sharding.shape});
}

}  // namespace

bool Box::lies_within(const Shape& whole) const {
  if (offset.size() != whole.size() || shape.size() != whole.size()) return false;
  for (std::size_t d = 0; d < whole.size(); ++d) {
    if (offset[d] > whole[d] || shape[d] > whole[d] - offset[d]) return false;
  }
  return true;
}

std::optional<Box> Box::overlap(const Box& other) const {
  Box both;
  for (std::size_t d = 0; d < shape.size(); ++d) {
    const std::uint64_t begin = std::max(offset[d], other.offset[d]);
    const std::uint64_t end = std::min(offset[d] + shape[d], other.offset[d] + other.shape[d]);
    if (begin >= end) return std::nullopt;
    both.offset.push_back(begin);
    both.shape.push_back(end - begin);
  }
  return both;
}

std::uint64_t Box::volume() const { return formats::byte_size(1, shape).value(); }

std::optional<std::string> Sharding::fault() const {
  if (shards.size() > 1) {
    if (shape.empty()) return "a scalar has several shards";
    const std::size_t d = most_divided_dimension(shards);
    std::vector<Box> sorted = shards;
    std::sort(sorted.begin(), sorted.end(), [&](const Box& a, const Box& b) { return a.offset[d] < b.offset[d]; });
    std::uint64_t comparisons_left = kComparisonsForEachShard * shards.size();
    for (auto a = sorted.begin(); a != sorted.end(); ++a) {
      for (auto b = a + 1; b != sorted.end() && b->offset[d] < a->offset[d] + a->shape[d]; ++b) {
        if (comparisons_left-- == 0) {
          return covers_once(*this) ? std::nullopt : std::optional<std::string>("its shards overlap or leave a gap");
        }
        if (!a->overlap(*b)) continue;
        return fmt::format("its shards at {} and {} overlap", formats::format_shape(a->offset),
                           formats::format_shape(b->offset));
      }
    }
  }
  std::uint64_t covered = 0;
  for (const Box& shard : shards) covered += shard.volume();
  const std::uint64_t all = Box{{}, shape}.volume();
  if (covered == all) return std::nullopt;
  return fmt::format("its shards hold only {} of its {} elements", covered, all);
}

void encode(Encoder& encoder, const Sharding& sharding) {
  encoder.number(static_cast<std::uint64_t>(sharding.type));
  encoder.number(sharding.shape.size());
  encode_numbers(encoder, sharding.shape);
  encoder.number(sharding.shards.size());
  for (const Box& shard : sharding.shards) {
    encode_numbers(encoder, shard.offset);
    encode_numbers(encoder, shard.shape);
  }
}

Sharding decode_sharding(Decoder& decoder) {
  const std::uint64_t type = decoder.number();
  if (type > static_cast<std::uint64_t>(formats::kLastDType)) {
    fail(Errc::unsupported, "an array has type {}, which this Headrace lacks; upgrade Headrace", type);
  }
  Sharding sharding{static_cast<DType>(type), decode_numbers(decoder, decoder.number(formats::kMostDimensions)), {}};
  const std::size_t rank = sharding.shape.size();
  decoder.require(formats::byte_size(size_of(sharding.type), sharding.shape).has_value());
  for (std::uint64_t count = decoder.number(rank == 0 ? 1 : UINT32_MAX); count > 0; --count) {
    const Box& shard = sharding.shards.emplace_back(Box{decode_numbers(decoder, rank), decode_numbers(decoder, rank)});
    decoder.require(shard.lies_within(sharding.shape) && shard.volume() > 0);
  }
  return sharding;
}

}  // namespace headrace::store
