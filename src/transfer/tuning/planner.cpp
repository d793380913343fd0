#include "transfer/tuning/planner.hpp"

#include <algorithm>
#include <bit>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "headrace/text.hpp"

namespace headrace::transfer {
namespace {

// Above this, one copy that overlaps nothing never wins, and would hold much pinned memory.
constexpr std::uint64_t kMostPinned = 4 * kMiB;
// Up to this, a message takes plain copies. They leave the GPU's cores to the kernel that a halo exchange overlaps,
// which timing the message alone would not show.
constexpr std::uint64_t kMostHalo = 2 * kMiB;
// For a file, up to this, a kernel takes longer to start than the copy would, by less than timing either adds.
constexpr std::uint64_t kMostPlainFile = 256 * kKiB;
constexpr std::uint64_t kLeastReadPiece = 64 * kKiB;
// Each round costs the call two driver calls, and a call must stay short at any size.
constexpr std::uint64_t kMostRoundsPerPart = 32;
// A part that expects IPC needs few rounds. These still serve if it comes through its window after all.
constexpr std::uint64_t kBytesPerIpcRound = 8 * kMiB;

// The pieces worth trying for `size`, a power of two, with the best guess first.
std::vector<std::uint64_t> pieces(Operation operation, Route route, std::uint64_t size) {
  std::vector<std::uint64_t> wanted;
  if (operation == Operation::read) {
    // Enough pieces for every thread, but none so small that waking a thread costs more.
    const std::uint64_t guess = std::clamp(size / 16, kLeastReadPiece, kMiB);
    wanted = {guess, std::max(guess / 2, kLeastReadPiece), std::max(guess / 4, kLeastReadPiece), guess * 2};
    // One thread alone may beat waking the others.
    if (size <= kMiB && route != Route::pipelined) wanted.push_back(size);
    if (size <= kMostPlainFile) wanted = {size, size / 2 < kLeastReadPiece ? size : kLeastReadPiece};
  } else if (route != Route::pipelined) {
    wanted = {kMostPiece};
  } else if (operation == Operation::write) {
    wanted = {std::clamp(size / 4, 256 * kKiB, kMiB), 256 * kKiB};
    if (size > kMostPinned) wanted.push_back(512 * kKiB);
  } else {
    // The smaller of the two sides' pieces is used, so only the sender experiments.
    wanted = {std::clamp(size / 16, kMiB, 4 * kMiB)};
    if (operation == Operation::send) wanted.push_back(wanted[0] / 4);
  }
  std::vector<std::uint64_t> distinct;
  for (std::uint64_t piece : wanted) {
    piece = std::max(std::min(piece, size), kLeastPiece);
    if (std::find(distinct.begin(), distinct.end(), piece) == distinct.end()) distinct.push_back(piece);
  }
  return distinct;
}

// With the best guess first.
std::vector<Route> routes(const Need& need, std::uint64_t size) {
  // Only a ring can be laid out to suit the file's alignment.
  if (need.direct_io || need.ipc || need.reach == Reach::pitched) return {Route::pipelined};
  if (need.reach == Reach::shared) return {Route::mapped};

  std::vector<Route> found{Route::pipelined};
  if (size <= kMostPinned) found.insert(size <= kMostHalo ? found.begin() : found.end(), Route::pinned);
  if (size <= (is_message(need.operation) ? kMostHalo : kMostPlainFile) && need.reach == Reach::copy) found.resize(1);
  if (need.reach == Reach::mappable) found.push_back(Route::mapped);
  return found;
}

std::uint64_t ring_size(const Need& need, std::uint64_t piece) {
  // A reading thread fills one piece while the device empties another.
  const std::uint64_t wanted = need.operation == Operation::read    ? std::max(2 * need.threads * piece, kMiB)
                               : need.operation == Operation::write ? 8 * piece
                                                                    : 32 * kMiB;
  return std::max(2 * piece,
                  std::min({std::bit_ceil(wanted), std::bit_ceil(need.size), std::bit_floor(need.most_window)}));
}

void check(const TransferOptions& options) {
  if (options.route == Route::ipc) {
    fail(Errc::invalid_argument, "the ipc route cannot be forced: it is taken wherever it can be, unless another is");
  }
  const std::uint64_t piece = options.piece_bytes;
  if (piece != 0 && (!std::has_single_bit(piece) || piece < kLeastPiece || piece > kMostPiece)) {
    fail(Errc::invalid_argument, "a piece of {} bytes: it must be a power of two from 4 KiB to 16 MiB", piece);
  }
}

}  // namespace

TransferOptions resolve(TransferOptions options) {
  if (const auto name = options.route == Route::automatic ? environment("HEADRACE_ROUTE") : std::nullopt) {
    const std::optional<Route> route = parse_route(*name);
    if (!route) {
      fail(Errc::invalid_argument, "HEADRACE_ROUTE is '{}'; use automatic, pinned, mapped or pipelined", *name);
    }
    options.route = *route;
  }
  if (const auto size = options.piece_bytes == 0 ? environment("HEADRACE_PIECE") : std::nullopt) {
    try {
      options.piece_bytes = parse_size(*size);
    } catch (const Error& error) {
      fail(Errc::invalid_argument, "HEADRACE_PIECE: {}", error.what());
    }
  }
  check(options);
  return options;
}

Plan make_plan(const Need& need, const TransferOptions& options, Tuner& tuner) {
  Plan plan{need.operation, need.size};
  if (need.size == 0) return plan;
  if (options.route == Route::mapped && (need.reach == Reach::copy || need.reach == Reach::pitched)) {
    fail(Errc::unsupported, "{} by the mapped route: the host cannot map {}", to_string(need.operation),
         need.reach == Reach::copy ? "this device's memory" : "a pitched span");
  }
  const std::uint64_t size = std::bit_ceil(need.size);
  std::vector<Choice> candidates;
  for (const Route route : options.route == Route::automatic ? routes(need, size) : std::vector{options.route}) {
    for (const std::uint64_t piece : pieces(need.operation, route, size)) candidates.push_back({route, piece});
  }

  // The others have candidates of their own, and timings that would mislead.
  const bool ordinary = !need.direct_io && !need.ipc && need.reach != Reach::pitched;
  Choice choice = candidates[0];
  if (options.piece_bytes != 0) {
    choice.piece = options.piece_bytes;
  } else if (options.route == Route::automatic && ordinary && candidates.size() > 1) {
    plan.timed = need.alone;
    choice = tuner.choose(need.operation, need.size, candidates, plan.timed);
  }
  plan.route = choice.route;
  plan.piece = choice.piece;
  plan.ipc = need.ipc && options.route == Route::automatic;
  if (plan.route == Route::pinned) plan.window = need.size;
  if (plan.route == Route::pipelined) plan.window = ring_size(need, plan.piece);
  if (plan.route == Route::pipelined && is_message(need.operation)) {
    plan.rounds = std::min(divide_up(need.size, plan.ipc ? kBytesPerIpcRound : plan.piece), kMostRoundsPerPart);
  }
  return plan;
}

}  // namespace headrace::transfer
