#pragma once

#include <any>
#include <array>
#include <concepts>
#include <memory>
#include <string>
#include <type_traits>
#include <unordered_map>
#include <vector>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "headrace/flow.hpp"

// What ranks, clients and servers tell each other. It is never stored. A struct lists its fields once, for both ways,
// in an overload of `transcribe`.
namespace headrace::flow {

template <class T, class Plain>
concept Like = std::same_as<std::remove_const_t<T>, Plain>;
template <class T>
concept Simple = std::is_arithmetic_v<T> || std::is_enum_v<T>;

class Packer {
 public:
  template <class... T>
  void operator()(const T&... values) {
    (put(values), ...);
  }

  Bytes bytes;

 private:
  template <class T>
  void put(const T& value) {
    if constexpr (Simple<T>) {
      bytes.resize(bytes.size() + sizeof value);
      std::memcpy(&*(bytes.end() - sizeof value), &value, sizeof value);
    } else if constexpr (requires { value.begin(); }) {
      if constexpr (requires { value.capacity(); }) put(std::uint64_t{value.size()});
      for (const auto& each : value) put(each);
    } else if constexpr (requires { value.use_count(); }) {
      // What several share is written once, and is shared again.
      if (!value) return put(UINT32_MAX);
      const auto [known, fresh] = shared_.emplace(value.get(), shared_.size());
      put(known->second);
      if (fresh) put(*value);
    } else {
      transcribe(*this, value);
    }
  }

  std::unordered_map<const void*, std::uint32_t> shared_;
};

// Throws Errc::invalid_argument where the bytes run out. An enumerator may come out with any value, but no pointer is
// null.
class Unpacker {
 public:
  explicit Unpacker(ByteView bytes) : rest_(bytes) {}

  template <class... T>
  void operator()(T&... values) {
    (get(values), ...);
  }
  template <class T>
  T next() {
    T value{};
    get(value);
    return value;
  }
  [[nodiscard]] bool at_end() const { return rest_.empty(); }

 private:
  template <class T>
  void get(T& value) {
    if constexpr (std::is_same_v<T, bool>) {
      value = next<std::uint8_t>() != 0;
    } else if constexpr (Simple<T>) {
      if (rest_.size() < sizeof value) fail(Errc::invalid_argument, "the message is malformed: it ends too soon");
      value = load<T>(rest_.data());
      rest_ = rest_.subspan(sizeof value);
    } else if constexpr (requires { value.capacity(); }) {
      value.clear();
      for (auto count = next<std::uint64_t>(); count != 0; --count) value.push_back(next<typename T::value_type>());
    } else if constexpr (requires { value.begin(); }) {
      for (auto& each : value) get(each);
    } else if constexpr (requires { value.use_count(); }) {
      get_shared(value);
    } else {
      transcribe(*this, value);
    }
  }

  template <class T>
  void get_shared(std::shared_ptr<const T>& value) {
    const auto number = next<std::uint32_t>();
    if (number == UINT32_MAX) return (void)(value = std::make_shared<const T>());
    if (const std::size_t before = rest_.size(); number == shared_.size()) {
      const auto made = std::make_shared<const T>(next<T>());
      shared_.push_back({made, before - rest_.size()});
    }
    const auto* const found =
        number < shared_.size() ? std::any_cast<std::shared_ptr<const T>>(&shared_[number].value) : nullptr;
    if (found == nullptr) fail(Errc::invalid_argument, "the message is malformed: it refers to what it does not have");
    // Each use is checked and planned by itself.
    if ((unshared_bytes_ += shared_[number].bytes) > std::uint64_t{1} << 30)
      fail(Errc::unsupported, "the job is too large; run it in parts");
    value = *found;
  }

  struct Shared {
    std::any value;
    std::size_t bytes;
  };

  ByteView rest_;
  std::vector<Shared> shared_;
  std::uint64_t unshared_bytes_ = 0;
};

template <class... T>
Bytes pack(const T&... values) {
  Packer packer;
  packer(values...);
  return std::move(packer.bytes);
}

template <class T>
T unpack(ByteView bytes) {
  return Unpacker(bytes).next<T>();
}

void transcribe(auto& archive, Like<DeviceUse> auto& use) {
  archive(use.name, use.rank, use.peak_bytes, use.uploaded_bytes, use.downloaded_bytes, use.peer_bytes);
}

void transcribe(auto& archive, Like<Report> auto& report) {
  archive(report.tasks, report.order, report.bytes_moved, report.least_bytes_moved, report.devices, report.read_bytes,
          report.written_bytes, report.spill_read_bytes, report.spill_written_bytes, report.sent_bytes,
          report.peak_device_bytes, report.peak_host_bytes, report.peak_spill_bytes, report.expected_seconds,
          report.planning_seconds, report.seconds);
}

}  // namespace headrace::flow
