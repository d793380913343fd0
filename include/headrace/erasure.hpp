#pragma once

#include <memory>
#include <span>

#include "headrace/device.hpp"
#include "headrace/export.hpp"

namespace headrace {

// A Reed-Solomon code: any `data` of its `data + parity` stripes give the others. The bytes are those of ISA-L with its
// Cauchy matrix.
//
// A call runs on the stream's device, after the work already queued there, and has finished when it returns. Its
// stripes have one size. Each may be host or device memory, at any alignment; one that is written overlaps no other.
class HEADRACE_API ReedSolomon {
 public:
  // At least one stripe of each kind, and at most 256 in all.
  ReedSolomon(const Stream& stream, unsigned data, unsigned parity);
  ReedSolomon(ReedSolomon&&) noexcept;
  ReedSolomon& operator=(ReedSolomon&&) noexcept;
  ~ReedSolomon();

  void encode(std::span<const ConstSpan> data, std::span<const Span> parity);
  // `stripes` are those of data and then those of parity. Writes the ones that `missing` lists, at most `parity` of
  // them, and trusts the rest: finding damage takes a checksum.
  void rebuild(std::span<const Span> stripes, std::span<const unsigned> missing);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace headrace
