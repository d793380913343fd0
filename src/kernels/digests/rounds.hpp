// The compression functions, unrolled, over any kind of word. A compiler fixes a function's instruction set where it is
// defined, so this file has no guard and is included inside a namespace, once for each set. That namespace provides:
//
//   Word, with + ^ & |          one or many 32-bit lanes
//   splat(constant)             a Word
//   rotl<bits>, shr<bits>
//   add_aside(a, b)             a + b, by whichever unit the logic and the rotations leave idle
//   HEADRACE_ROUND              what declares an inlined function
//
// The state's words stay where they are and the roles move, so that every index is a constant.

using Block = std::array<Word, 16>;
template <class Hash>
using State = std::array<Word, Hash::kStart.size()>;

HEADRACE_ROUND Word choose(const Word& by, const Word& ones, const Word& zeros) {
  return zeros ^ (by & (ones ^ zeros));
}
HEADRACE_ROUND Word majority(const Word& a, const Word& b, const Word& c) { return (a & b) | (c & (a | b)); }

template <int kStep>
HEADRACE_ROUND void step(Md5 /*hash*/, State<Md5>& state, Block& block) {
  constexpr int kRound = kStep / 16;
  constexpr int kWord = std::array{kStep, 5 * kStep + 1, 3 * kStep + 5, 7 * kStep}[kRound] % 16;
  constexpr std::uint32_t kAddend = Md5::kAddends[kStep];
  constexpr int kRotation = Md5::kRotations[4 * kRound + kStep % 4];
  Word& a = state[(64 - kStep) % 4];
  const Word& b = state[(65 - kStep) % 4];
  const Word& c = state[(66 - kStep) % 4];
  const Word& d = state[(67 - kStep) % 4];
  const Word mixed = kRound == 0   ? choose(b, c, d)
                     : kRound == 1 ? choose(d, b, c)
                     : kRound == 2 ? b ^ (c ^ d)
                                   : c ^ (b | (d ^ splat(~0U)));
  a = b + rotl<kRotation>(add_aside(mixed, a + block[kWord] + splat(kAddend)));
}

template <int kStep>
HEADRACE_ROUND void step(Sha1 /*hash*/, State<Sha1>& state, Block& block) {
  constexpr int kRound = kStep / 20;
  constexpr std::uint32_t kAddend = Sha1::kAddends[kRound];
  Word& word = block[kStep % 16];
  if constexpr (kStep >= 16) {
    word = rotl<1>(word ^ block[(kStep + 2) % 16] ^ block[(kStep + 8) % 16] ^ block[(kStep + 13) % 16]);
  }
  const Word& a = state[(80 - kStep) % 5];
  Word& b = state[(81 - kStep) % 5];
  const Word& c = state[(82 - kStep) % 5];
  const Word& d = state[(83 - kStep) % 5];
  Word& e = state[(84 - kStep) % 5];
  const Word mixed = kRound == 0 ? choose(b, c, d) : kRound == 2 ? majority(b, c, d) : b ^ c ^ d;
  e = rotl<5>(a) + add_aside(mixed, add_aside(e, word + splat(kAddend)));
  b = rotl<30>(b);
}

template <int kStep>
HEADRACE_ROUND void step(Sha256 /*hash*/, State<Sha256>& state, Block& block) {
  constexpr std::uint32_t kAddend = Sha256::kAddends[kStep];
  Word& word = block[kStep % 16];
  if constexpr (kStep >= 16) {
    const Word& early = block[(kStep + 1) % 16];
    const Word& late = block[(kStep + 14) % 16];
    word = add_aside(rotl<25>(early) ^ rotl<14>(early) ^ shr<3>(early), add_aside(block[(kStep + 9) % 16], word));
    word = add_aside(rotl<15>(late) ^ rotl<13>(late) ^ shr<10>(late), word);
  }
  const Word& a = state[(64 - kStep) % 8];
  Word& d = state[(67 - kStep) % 8];
  const Word& e = state[(68 - kStep) % 8];
  Word& h = state[(71 - kStep) % 8];
  h = add_aside(h, word + splat(kAddend));
  h = add_aside(choose(e, state[(69 - kStep) % 8], state[(70 - kStep) % 8]), h);
  h = add_aside(rotl<26>(e) ^ rotl<21>(e) ^ rotl<7>(e), h);
  d = add_aside(h, d);
  h = add_aside(majority(a, state[(65 - kStep) % 8], state[(66 - kStep) % 8]), h);
  h = add_aside(rotl<30>(a) ^ rotl<19>(a) ^ rotl<10>(a), h);
}

template <class Hash, int... kSteps>
HEADRACE_ROUND void steps(State<Hash>& state, Block& block, std::integer_sequence<int, kSteps...> /*steps*/) {
  (step<kSteps>(Hash(), state, block), ...);
}

template <class Hash>
HEADRACE_ROUND State<Hash> start() {
  constexpr auto kStart = Hash::kStart;
  State<Hash> state;
  for (std::size_t i = 0; i < state.size(); ++i) state[i] = splat(kStart[i]);
  return state;
}

// Uses the block up.
template <class Hash>
HEADRACE_ROUND void compress(State<Hash>& state, Block& block) {
  State<Hash> mixed = state;
  steps<Hash>(mixed, block, std::make_integer_sequence < int, std::is_same_v<Hash, Sha1> ? 80 : 64 > ());
  for (std::size_t i = 0; i < state.size(); ++i) state[i] = state[i] + mixed[i];
}
