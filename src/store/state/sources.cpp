#include "store/state/sources.hpp"

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/memory.hpp"
#include "base/trace.hpp"
#include "store/state/layout.hpp"

namespace headrace::store {
namespace {

constexpr std::uint64_t kCopyAlignment = 256;
// What does not fit a budget at all goes from the device to ordinary memory in steps of this.
constexpr std::uint64_t kOverflowStep = 16 * kMiB;

// Hands out a reserve's blocks in pieces.
class Filler {
 public:
  Filler(Reserve& reserve, std::vector<std::shared_ptr<const void>>& owners) : reserve_(reserve), owners_(owners) {}

  // Room for `size` bytes or, unless `whole`, for as many of their chunks as there is. `wanted` is all that is to come.
  Span take(std::uint64_t size, bool whole, std::uint64_t wanted) {
    const std::uint64_t least = whole ? size : std::min<std::uint64_t>(size, kTypedChunk);
    if (rest_.size() < least) {
      const std::shared_ptr<const Span> block = least < refused_ ? reserve_.take(least, wanted) : nullptr;
      if (!block) {
        // Asking costs a call to the driver, so smaller arrays ask again only a few times.
        refused_ = std::min(refused_, least / 2);
        return {};
      }
      owners_.push_back(block);
      rest_ = *block;
    }
    const Span piece = rest_.subspan(0, size <= rest_.size() ? size : rest_.size() / kTypedChunk * kTypedChunk);
    rest_ = rest_.subspan(std::min(rest_.size(), round_up(piece.size(), kCopyAlignment)));
    return piece;
  }

 private:
  Reserve& reserve_;
  std::vector<std::shared_ptr<const void>>& owners_;
  Span rest_;
  std::uint64_t refused_ = UINT64_MAX;
};

void copy_through_pinned(const kernels::Move& move, const Stream& stream) {
  const device::Pinned<std::byte> step(
      stream.device(), std::min({kOverflowStep, move.packed.size(), stream.device().backend().pinned_limit() / 4}));
  for (std::uint64_t done = 0; done < move.packed.size(); done += step.size()) {
    const Span part = step.span().subspan(0, std::min(step.size(), move.packed.size() - done));
    const auto table = kernels::move_on_device({{{move.view, done, part}}}, kernels::Direction::pack, stream);
    stream.synchronize();
    const kernels::View staged(part);
    kernels::move_on_host({{{&staged, 0, move.packed.subspan(done, part.size())}}}, kernels::Direction::pack,
                          stream.device());
  }
}

std::uint64_t minus(std::uint64_t a, std::uint64_t b) { return a - std::min(a, b); }

}  // namespace

Reserves::Reserves(const Device& device, const CheckpointerOptions& options)
    : on_device(std::make_shared<Reserve>(
          Reserve::Policy{Memory::device, [device](std::uint64_t size) { return device.backend().borrow(size); },
                          [device, budget = options.device_memory](std::uint64_t held) {
                            if (budget && *budget <= held) return std::uint64_t{0};
                            const std::uint64_t spare = device.backend().spare_memory();
                            return budget ? std::min(*budget - held, spare) : minus(spare, held) / 2;
                          },
                          options.device_memory.has_value()})),
      pinned(std::make_shared<Reserve>(
          Reserve::Policy{Memory::host, [device](std::uint64_t size) { return device.backend().pin_apart(size); },
                          [budget = options.host_memory](std::uint64_t held) {
                            if (budget && *budget <= held) return std::uint64_t{0};
                            const std::uint64_t spare = spare_host_memory();
                            return budget ? std::min(*budget - held, spare) : minus((spare + held) / 16, held);
                          },
                          true})) {}

Sources::Sources(std::vector<ConstArray> arrays, const Stream& stream, const Reserves& reserves, Copying copying)
    : arrays_(std::move(arrays)) {
  const TraceScope trace("capture");
  if (stream.queue().capturing()) fail(Errc::unsupported, "a save cannot be captured in a graph; call it outside");
  for (const ConstArray& array : arrays_) require_savable(array, stream.device());
  find_runs();
  place(reserves, stream.device(), copying);
  const device::SettleOnFailure settle(stream);
  copy(stream);
}

Sources::~Sources() { release(); }

void Sources::release() {
  try {
    ready_.wait();
  } catch (const std::exception&) {
    // Then the stream copies nothing more.
  }
  memory_.clear();
}

bool Sources::needs_callers_memory() const {
  return !stretches_.empty() && std::holds_alternative<const kernels::View*>(stretches_[0].source);
}

void Sources::find_runs() {
  std::multimap<const std::byte*, std::size_t> by_address;
  for (const ConstArray& array : arrays_) {
    std::optional<std::size_t>& run = run_of_.emplace_back();
    const std::uint64_t size = packed_size(array);
    if (size == 0) continue;
    const Box box = box_of(array);
    kernels::View view = view_of(array, box, box);
    for (auto [same, end] = by_address.equal_range(view.corner()); same != end && !run; ++same) {
      if (views_[same->second] == view) run = same->second;
    }
    if (run) continue;
    run = by_address.emplace(view.corner(), views_.size())->second;
    views_.push_back(std::move(view));
    sizes_.push_back(size);
  }
}

void Sources::place(const Reserves& reserves, const Device& device, Copying copying) {
  const bool shared = device.backend().shares_host_memory();
  const auto suits_device = [&](std::size_t run) { return shared || views_[run].memory() == Memory::device; };
  std::vector<std::uint64_t> placed(views_.size());
  const auto fill = [&](Reserve& reserve, const auto& suits, std::uint64_t& count) {
    const auto left = [&](std::size_t run) { return suits(run) ? sizes_[run] - placed[run] : 0; };
    std::uint64_t wanted = 0;
    for (std::size_t run = 0; run < runs(); ++run) wanted += round_up(left(run), kCopyAlignment);
    Filler filler(reserve, memory_);
    for (std::size_t run = 0; run < runs(); ++run) {
      for (Span piece;
           left(run) > 0 && !(piece = filler.take(left(run), copying == Copying::everything, wanted)).empty();) {
        stretches_.push_back({run, placed[run], piece.size(), ConstSpan(piece)});
        placed[run] += piece.size();
        count += piece.size();
        wanted -= round_up(piece.size(), kCopyAlignment);
      }
      wanted -= round_up(left(run), kCopyAlignment);
    }
  };
  if (copying != Copying::none) {
    fill(*reserves.on_device, suits_device, report_.captured_device_bytes);
    fill(
        *reserves.pinned, [](std::size_t /*run*/) { return true; }, report_.captured_host_bytes);
  }

  pageable_.resize(runs());
  std::vector<Stretch> rest;
  for (std::size_t run = 0; run < runs(); ++run) {
    const std::uint64_t left = sizes_[run] - placed[run];
    if (left == 0) continue;
    Stretch& stretch = rest.emplace_back(Stretch{run, placed[run], left, &views_[run]});
    if (copying != Copying::everything) continue;
    const std::shared_ptr<std::byte> memory(new std::byte[left], [](const std::byte* bytes) { delete[] bytes; });
    memory_.push_back(memory);
    stretch.source = ConstSpan(memory.get(), left, Memory::host);
    pageable_[run] = true;
  }
  stretches_.insert(stretches_.begin(), rest.begin(), rest.end());
}

void Sources::copy(const Stream& stream) {
  std::vector<kernels::Move> from_device;
  std::vector<kernels::Move> from_host;
  std::vector<kernels::Move> overflow;
  for (const Stretch& stretch : stretches_) {
    const auto* copy = std::get_if<ConstSpan>(&stretch.source);
    if (copy == nullptr) continue;
    const kernels::View& view = views_[stretch.run];
    (view.memory() == Memory::host ? from_host
     : pageable_[stretch.run]      ? overflow
                                   : from_device)
        .push_back({&view, stretch.first, {const_cast<std::byte*>(copy->data()), copy->size(), copy->memory()}});
    if (view.memory() != copy->memory() && !stream.device().backend().shares_host_memory()) {
      report_.link_bytes += copy->size();
    }
  }
  memory_.push_back(kernels::move_on_device(from_device, kernels::Direction::pack, stream));
  ready_ = stream.record();
  kernels::move_on_host(from_host, kernels::Direction::pack, stream.device());
  for (const kernels::Move& move : overflow) copy_through_pinned(move, stream);
}

}  // namespace headrace::store
