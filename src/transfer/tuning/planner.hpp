#pragma once

#include "base/internal.hpp"
#include "transfer/plan.hpp"
#include "transfer/tuning/tuner.hpp"

namespace headrace::transfer {

// How host threads can get at a buffer.
enum class Reach {
  shared,    // It is host memory.
  mappable,  // The device maps it on request, at some cost.
  copy,      // Only through copies.
  pitched,   // It has gaps, so it must be gathered.
};

// What is known of one part at the call.
struct Need {
  Operation operation = Operation::read;
  std::uint64_t size = 0;
  Reach reach = Reach::copy;
  bool direct_io = false;
  bool ipc = false;
  // Only a command of one part can be timed.
  bool alone = true;
  // What a ring should keep to. It always gets two pieces.
  std::uint64_t most_window = 0;
  unsigned threads = 1;
};

// Checks the options, and fills in from HEADRACE_ROUTE and HEADRACE_PIECE what they leave open.
HEADRACE_INTERNAL TransferOptions resolve(TransferOptions options);

// `options` are resolved. One tuner serves one reach, pitched spans aside.
HEADRACE_INTERNAL Plan make_plan(const Need& need, const TransferOptions& options, Tuner& tuner);

}  // namespace headrace::transfer
