#include "support/state_fixture.hpp"

namespace headrace::test {

Model model_at(int step, std::size_t size) {
  return {{"layers.0/weight", weights(size, 2, 0.004 * step, 1)},
          {"layers.1/weight", weights(size / 2 + 10, 2, 0.004 * step, 2)}};
}

Span StateTest::place(ByteView bytes, std::size_t skew) {
  return buffers_.emplace_back(upload(bytes, skew)).span().subspan(skew);
}

State StateTest::state_of(const Model& model) {
  State state;
  for (const auto& [name, bytes] : model)
    state.arrays.push_back({name, DType::bfloat16, {bytes.size() / 2}, place(bytes)});
  return state;
}

CheckpointReport StateTest::save(const Model& model, const std::string& name, const std::shared_ptr<MemoryDisk>& disk) {
  return Checkpointer(store_on(disk ? disk : disk_), device()).save(state_of(model), stream(), {name});
}

Model StateTest::load(const std::string& name, const std::shared_ptr<MemoryDisk>& disk) {
  const Store from = store_on(disk ? disk : disk_);
  const Checkpoint checkpoint(from, name);
  std::list<Buffer> buffers;
  std::vector<Array> into;
  for (const ArrayInfo& array : checkpoint.arrays()) {
    std::uint64_t size = size_of(array.type);
    for (const std::uint64_t length : array.shape) size *= length;
    into.push_back({array.name, array.type, array.shape, buffers.emplace_back(device(), size).span()});
  }
  Checkpointer(from, device()).load(checkpoint, into, stream());
  Model model;
  for (const Array& array : into) model[array.name] = download(array.data);
  return model;
}

void StateTest::expect_sound(const std::shared_ptr<MemoryDisk>& disk) const {
  const VerifyReport report = store_on(disk ? disk : disk_).verify();
  for (const Problem& problem : report.damaged) ADD_FAILURE() << problem.reason;
  for (const Loss& loss : report.lost) ADD_FAILURE() << "lost " << loss.snapshot << ':' << loss.path;
}

}  // namespace headrace::test
