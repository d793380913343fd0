#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"
#include "base/internal.hpp"
#include "headrace/device.hpp"

namespace headrace::flow {

// The processes that run a job together. As it is, that is one alone.
class HEADRACE_INTERNAL Ranks {
 public:
  struct Seat {
    std::uint32_t index = 0;
    std::uint32_t count = 1;
  };

  virtual ~Ranks() = default;

  [[nodiscard]] std::uint32_t rank() const { return among_all_.index; }
  [[nodiscard]] std::uint32_t size() const { return among_all_.count; }
  [[nodiscard]] Seat on_node() const { return on_node_; }

  // Collective. Runs a step, and gives each rank's result. If it fails on any rank, or the ranks name different steps,
  // it throws on all.
  std::vector<Bytes> agree(std::string_view name, const std::function<Bytes()>& step);
  // The same, for a step without a result.
  void together(std::string_view name, const std::function<void()>& step);
  // And for one whose results must be equal. `what` is for people.
  void require_same(std::string_view what, const std::function<Bytes()>& step);

  // Of host memory, on a stream of the host. Each waits until it has ended. Messages between two ranks stay in order.
  virtual void send(ConstSpan /*from*/, std::uint32_t /*to*/, const Stream& /*stream*/) {}
  // False if the message had another size.
  virtual bool receive(Span /*into*/, std::uint32_t /*from*/, const Stream& /*stream*/) { return false; }
  // Tells the others to stop early. It lasts until the next step.
  virtual void raise_alarm() {}
  [[nodiscard]] virtual bool alarmed() { return false; }

 protected:
  virtual std::vector<Bytes> gather(const Bytes& own) { return {own}; }

  Seat among_all_;
  Seat on_node_;
};

}  // namespace headrace::flow
