#include "flow/run/destinations.hpp"

#include <algorithm>

#include "base/trace.hpp"
#include "device/overlap.hpp"
#include "flow/packing.hpp"

namespace headrace::flow {
namespace {

Sink check(const Output& output, const Runtime& runtime) {
  const Node& node = *output.array.node();
  if (node.runtime.get() != &runtime) {
    fail(Errc::invalid_argument, "compute {}: it belongs to another engine", describe(output.array));
  }
  if (const auto* const span = std::get_if<Span>(&output.to)) {
    if (span->size() != node.bytes() || (span->data() == nullptr && !span->empty())) {
      fail(Errc::invalid_argument, "compute {}: it has {} bytes, and the memory for it {}", describe(output.array),
           node.bytes(), span->size());
    }
    std::shared_ptr<Endpoint> endpoint =
        runtime.reach("compute", MemoryLayout::packed(*span, node.extent, size_of(node.type)), node.extent, nullptr);
    return {endpoint->access(), endpoint};
  }
  if (std::holds_alternative<std::filesystem::path>(output.to)) return {Access::file};
  const Node& beneath = node.as<Rearrange>() != nullptr ? *node.inputs.front() : node;
  if (beneath.as<Keep>() == nullptr && beneath.as<Constant>() == nullptr) {
    fail(Errc::invalid_argument, "compute {}: it is not kept, and has nowhere to go", describe(output.array));
  }
  return {};
}

}  // namespace

Destinations::Destinations(const std::vector<Output>& outputs, const Runtime& runtime, Ranks& ranks, const char* call)
    : outputs_(outputs), ranks_(ranks) {
  ranks.require_same("where their results go", [&] {
    Packer summary;
    summary(std::string(call));
    for (const Output& output : outputs) {
      arrays_.push_back(output.array);
      summary(sinks_.emplace_back(check(output, runtime)).access);
      if (const auto* const path = std::get_if<std::filesystem::path>(&output.to)) summary(path->filename().string());
    }
    return summary.bytes;
  });
}

bool Destinations::has_files() const {
  return std::any_of(sinks_.begin(), sinks_.end(), [](const Sink& sink) { return sink.access == Access::file; });
}

// Rank 0 makes them, and the others open what it has made.
void Destinations::create_files() {
  if (!has_files()) return;
  const std::vector<Bytes> made = ranks_.agree("create", [&] {
    if (ranks_.rank() == 0) add_files({});
    std::vector<std::string> drafts;
    for (OutputFile& file : files_) drafts.push_back(ranks_.size() > 1 ? file.share_draft() : "");
    return pack(drafts);
  });
  ranks_.together("open", [&] {
    if (ranks_.rank() != 0) add_files(unpack<std::vector<std::string>>(made.front()));
  });
}

void Destinations::add_files(const std::vector<std::string>& drafts) {
  for (std::size_t index = 0; index < outputs_.size(); ++index) {
    const auto* const path = std::get_if<std::filesystem::path>(&outputs_[index].to);
    if (path == nullptr) continue;
    const Array& array = arrays_[index];
    if (array.type() > DType::complex128 || array.type() == DType::bfloat16) {
      fail(Errc::unsupported, "save {}: .npy has no such type; convert it first", describe(array));
    }
    const OutputFile& file =
        files_.emplace_back(*path, array.type(), array.shape(), drafts.empty() ? "" : drafts[files_.size()]);
    if (std::count_if(files_.begin(), files_.end(),
                      [&](const OutputFile& other) { return other.target() == file.target(); }) > 1) {
      fail(Errc::invalid_argument, "save to {}: two outputs have that name", path->string());
    }
    sinks_[index].endpoint = file.endpoint();
  }
}

void Destinations::publish(const std::function<void(const Progress&)>& progress) {
  if (!has_files()) return;
  const TraceScope trace("sync");
  ranks_.together("sync", [&] {
    for (OutputFile& file : files_) {
      file.sync();
      if (ranks_.rank() == 0) file.name_draft();
    }
    if (progress) progress({"saving"});
  });
  ranks_.together("publish", [&] {
    if (ranks_.rank() == 0) std::for_each(files_.begin(), files_.end(), std::mem_fn(&OutputFile::publish));
  });
}

void check_overlaps(std::span<const Array> arrays, std::span<const Sink> sinks, std::vector<ConstSpan> inputs) {
  for (std::size_t index = 0; index < sinks.size(); ++index) {
    const ConstSpan span = sinks[index].endpoint ? sinks[index].endpoint->memory() : ConstSpan();
    if (span.empty()) continue;
    if (std::any_of(inputs.begin(), inputs.end(), [&](ConstSpan other) { return overlap(span, other); })) {
      fail(Errc::invalid_argument, "compute {}: its memory overlaps that of an input or another output",
           describe(arrays[index]));
    }
    inputs.push_back(span);
  }
}

}  // namespace headrace::flow
