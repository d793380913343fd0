#include "store/state/joint.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "store/disk/config.hpp"
#include "store/snapshots/publish.hpp"

namespace headrace {
namespace store {
namespace {

constexpr std::string_view kTicketMagic = "HRticket";
constexpr std::string_view kResultMagic = "HRresult";
constexpr std::uint32_t kMostParts = 1 << 20;

std::string sealed_text(std::string_view magic, const Encoder& body) {
  const Bytes sealed = seal(magic, body.bytes());
  return {reinterpret_cast<const char*>(sealed.data()), sealed.size()};
}

template <class Read>
auto read_sealed(std::string_view magic, std::string_view sealed, std::string_view what, const Read& read) {
  try {
    const Bytes body = unseal(magic, bytes_of(sealed), what);
    Decoder decoder(body, what);
    return read(decoder);
  } catch (const Error&) {
    fail(Errc::invalid_argument, "these bytes are not {}; pass on all of them, unchanged", what);
  }
}

}  // namespace

std::string Ticket::encode() const {
  Encoder body;
  body.text(lease);
  body.number(parts);
  store::encode(body, parent);
  return sealed_text(kTicketMagic, body);
}

Ticket Ticket::decode(std::string_view sealed) {
  return read_sealed(kTicketMagic, sealed, "the ticket of a joint save", [](Decoder& decoder) {
    Ticket ticket{decoder.text(), decoder.number32(), decode_ref(decoder)};
    decoder.require(is_lease_name(ticket.lease) && ticket.lease.find('/') == std::string::npos);
    return ticket;
  });
}

std::string PartResult::encode() const {
  Encoder body;
  body.text(lease);
  for (const std::uint64_t number : {std::uint64_t{part}, counts.new_bytes, counts.link_bytes, stored_bytes}) {
    body.number(number);
  }
  for (const SavedShard& shard : shards) {
    body.text(shard.name);
    store::encode(body,
                  Sharding{shard.type, shard.whole_shape, std::vector(shard.content.size > 0 ? 1 : 0, shard.box)});
    store::encode(body, shard.content);
  }
  return sealed_text(kResultMagic, body);
}

PartResult PartResult::decode(std::string_view sealed) {
  return read_sealed(kResultMagic, sealed, "the result of a part of a joint save", [](Decoder& decoder) {
    PartResult result{decoder.text(), decoder.number32(), {decoder.number(), decoder.number()}, decoder.number(), {}};
    while (!decoder.at_end()) {
      std::string name = decoder.text();
      const Sharding one = decode_sharding(decoder);
      const Box box = one.shards.empty() ? Box{{0}, {0}} : one.shards[0];
      result.shards.push_back({std::move(name), one.type, one.shape, box, decode_ref(decoder)});
    }
    return result;
  });
}

}  // namespace store

struct JointSave::Leader {
  std::shared_ptr<store::Disk> disk;
  store::Name name;
  bool replace = false;
  Timestamp time;
  std::uint32_t parts = 0;
  std::unique_ptr<store::Lease> lease;
  std::string ticket;
};

JointSave::JointSave(const Store& store, std::uint32_t parts, const SnapshotOptions& options) {
  using namespace store;
  if (parts == 0 || parts > kMostParts) {
    fail(Errc::invalid_argument, "a joint save has 1 to {} parts, not {}", kMostParts, parts);
  }
  leader_ = std::make_unique<Leader>(
      Leader{store.disk_, name_for_saving(options.name), options.replace, now(), parts, {}, {}});
  const Ref parent = admit_save(*store.disk_, leader_->name, options.replace, options.parent);
  prepare_for_writing(*store.disk_);
  leader_->lease = std::make_unique<Lease>(*store.disk_, Lease::Purpose::save, parts);
  leader_->ticket = Ticket{leader_->lease->name(), parts, parent}.encode();
}

JointSave::JointSave(JointSave&&) noexcept = default;
JointSave& JointSave::operator=(JointSave&&) noexcept = default;
JointSave::~JointSave() = default;

const std::string& JointSave::ticket() const {
  if (!leader_) fail(Errc::invalid_argument, "this joint save has ended");
  return leader_->ticket;
}

CheckpointReport JointSave::publish(const std::vector<std::string>& results, std::string_view values) {
  using namespace store;
  if (!leader_) fail(Errc::invalid_argument, "this joint save has ended");
  const std::unique_ptr<Leader> leader = std::move(leader_);
  Lease& lease = *leader->lease;
  CheckpointReport report;
  Record record;
  record.info.time = leader->time;
  std::vector<SavedShard> shards;
  std::vector<bool> given(leader->parts);
  for (const std::string& sealed : results) {
    PartResult result = PartResult::decode(sealed);
    if (result.lease != lease.name() || result.part >= given.size() || given[result.part]) {
      fail(Errc::invalid_argument, "the result of part {} is of another save, or is given twice", result.part);
    }
    given[result.part] = true;
    record.info.new_bytes += result.counts.new_bytes;
    record.info.stored_bytes += result.stored_bytes;
    report.link_bytes += result.counts.link_bytes;
    std::move(result.shards.begin(), result.shards.end(), std::back_inserter(shards));
  }
  if (const auto missing = std::find(given.begin(), given.end(), false); missing != given.end()) {
    fail(Errc::invalid_argument, "the result of part {} of {} is missing", missing - given.begin(), given.size());
  }
  require_whole_state(shards, values);

  lease.guard([&] {
    Index index(*leader->disk, &lease);
    ThreadPool worker(1);
    ChunkWriter writer(index, lease, worker);
    record.root = store_state(shards, values, writer.putter(), record.info);
    writer.finish(true, record.info.new_bytes / kTypedChunk);
    record.info.stored_bytes += writer.written_bytes();
    store::publish(*leader->disk, lease, leader->name, leader->replace, record);
  });
  report.snapshot = record.info;
  return report;
}

}  // namespace headrace
