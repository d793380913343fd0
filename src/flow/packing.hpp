#pragma once

#include <array>
#include <concepts>
#include <memory>
#include <string>
#include <type_traits>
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
      value ? put(*value) : put(typename T::element_type());
    } else {
      transcribe(*this, value);
    }
  }
};

// Throws Errc::invalid_argument where the bytes run out. An enumerator may come out with any value.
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
      value = std::make_shared<typename T::element_type>(next<std::remove_const_t<typename T::element_type>>());
    } else {
      transcribe(*this, value);
    }
  }

  ByteView rest_;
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
