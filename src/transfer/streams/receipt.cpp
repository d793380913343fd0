#include "transfer/streams/receipt.hpp"

#include "base/threads.hpp"
#include "transfer/streams/dispatcher.hpp"

namespace headrace {
namespace {

// Whether the stream has passed the command, or never will.
bool has_passed(const transfer::Receipt& receipt, bool wait) {
  try {
    if (wait) receipt.passed.wait();
    return wait || receipt.passed.done();
  } catch (const std::exception&) {
    transfer::Dispatcher::of(receipt.device).spread_failure();
    return true;
  }
}

const TransferReport& report_or_throw(const transfer::Receipt& receipt) {
  transfer::Verdict& verdict = *receipt.verdict;
  verdict.seen = true;
  if (verdict.outcome.failure) throw Error(*verdict.outcome.failure);
  // The device may have failed after the host's half had ended.
  receipt.passed.wait();
  return verdict.outcome.report;
}

}  // namespace

bool Transfer::done() const {
  if (!receipt_) return true;
  if (!has_passed(*receipt_, false) || !receipt_->verdict->given) return false;
  report_or_throw(*receipt_);
  return true;
}

TransferReport Transfer::wait() const {
  if (!receipt_) return {};
  has_passed(*receipt_, true);
  poll_until([&] { return receipt_->verdict->given.load(); });
  return report_or_throw(*receipt_);
}

}  // namespace headrace
