#include "shmem/network/proxy.hpp"

#include "shmem/host_memory.hpp"

namespace headrace::shmem {
namespace {

constexpr std::uint64_t kSlots = 8;
// The wire may tear a word, or write it twice.
constexpr std::uint64_t kLeastBytesInPlace = 64;

}  // namespace

Proxy::Proxy(Wire& wire, const Segments& segments)
    : wire_(wire), segments_(segments), buffers_(map_private(kSlots * kPieceBytes)) {
  for (std::uint64_t slot = 0; slot < kSlots; ++slot) free_slots_.push_back(buffers_.get() + slot * kPieceBytes);
}

Proxy::DeviceSide Proxy::prepare(Accelerator& accelerator) const {
  return {accelerator.pin(buffers_, kSlots * kPieceBytes, Owner::proxy), accelerator.make_lane(Owner::proxy)};
}

bool Proxy::data_on_device(const Header& header) const {
  return header.kind != Header::update && own(header.place).on_device();
}
bool Proxy::word_on_device(const Header& header) const { return header.updates && own(header.word).on_device(); }

bool Proxy::serve_in_place(const Message& message) {
  const Header& header = message.header;
  if (header.layout.strided() || data_on_device(header) || word_on_device(header)) return false;
  std::byte* data = own(header.place).address;
  if (header.kind == Header::get && header.layout.bytes() >= kLeastBytesInPlace) {
    answer(header, 0, {data, header.layout.bytes()}, nullptr);
    return true;
  }
  if (message.descriptor == nullptr || header.layout.bytes() < kLeastBytesInPlace) return false;
  wire_.receive(message, data, [this, header] {
    if (header.updates) update_on_host(own(header.word).address, header.atomic);
    answer(header, 0, {}, nullptr);
  });
  return true;
}

void Proxy::accept(Message message) {
  const Header& header = message.header;
  if (header.kind == Header::update && !word_on_device(header)) {
    return answer(header, update_on_host(own(header.word).address, header.atomic), {}, nullptr);
  }
  if (!serve_in_place(message)) waiting_.push_back(std::move(message));
}

bool Proxy::advance() {
  bool moved = false;
  if (!running_.empty() && device_.lane->idle()) {
    for (const Task& task : running_) conclude(task);
    running_.clear();
    moved = true;
  }
  for (; !waiting_.empty() && !free_slots_.empty(); waiting_.pop_front()) {
    std::byte* slot = free_slots_.back();
    free_slots_.pop_back();
    admit(waiting_.front(), slot);
    moved = true;
  }
  if (running_.empty()) {
    running_.swap(ready_);
    for (const Task& task : running_) start_on_device(task);
  }
  return moved;
}

void Proxy::admit(const Message& message, std::byte* slot) {
  const Task task{message.header, slot};
  if (message.descriptor != nullptr) return wire_.receive(message, slot, [this, task] { dispatch(task); });
  std::copy(message.data.begin(), message.data.end(), slot);
  dispatch(task);
}

void Proxy::dispatch(const Task& task) {
  const Header& header = task.header;
  if (!data_on_device(header)) {
    if (header.kind == Header::put) copy_on_host(own(header.place).address, task.slot, header.layout.unpacking());
    if (header.kind == Header::get) copy_on_host(task.slot, own(header.place).address, header.layout.packing());
  }
  if (data_on_device(header) || word_on_device(header)) return ready_.push_back(task);
  conclude(task);
}

void Proxy::start_on_device(const Task& task) {
  const Header& header = task.header;
  Lane& lane = *device_.lane;
  if (data_on_device(header)) {
    std::byte* data = own(header.place).address;
    const std::uint64_t bytes = header.layout.bytes();
    if (header.kind == Header::get) {
      lane.copy(task.slot, data, header.layout.packing());
    } else if (!header.layout.strided() && is_word(data, bytes)) {
      lane.store(data, load_word(task.slot, bytes), bytes);
    } else {
      lane.copy(data, task.slot, header.layout.unpacking());
    }
  }
  if (word_on_device(header)) {
    lane.apply(own(header.word).address, header.atomic,
               header.fetches ? reinterpret_cast<std::uint64_t*>(task.slot) : nullptr);
  }
}

void Proxy::conclude(const Task& task) {
  const Header& header = task.header;
  const auto release = [this, slot = task.slot] { free_slots_.push_back(slot); };
  if (header.kind == Header::get) return answer(header, 0, {task.slot, header.layout.bytes()}, release);
  if (header.updates && !word_on_device(header)) update_on_host(own(header.word).address, header.atomic);
  answer(header, header.fetches ? load_word(task.slot, sizeof(std::uint64_t)) : 0, {}, nullptr);
  release();
}

void Proxy::answer(const Header& request, std::uint64_t fetched, std::span<const std::byte> data, Wire::Done done) {
  if (request.ticket == 0) return;
  Header header = request;
  header.kind = Header::answer;
  header.atomic.operand = fetched;
  wire_.send(request.origin, header, data, std::move(done));
}

}  // namespace headrace::shmem
