#include "transfer/streams/receipt.hpp"

#include "base/threads.hpp"
#include "transfer/streams/dispatcher.hpp"

namespace headrace {
namespace {

// Waits for the host's half, which ends within moments of the stream's, or of hearing that the stream has failed.
TransferReport conclude(const transfer::Receipt& receipt) {
  try {
    receipt.passed.wait();
  } catch (const std::exception&) {
    transfer::Dispatcher::of(receipt.device).spread_failure();
  }
  transfer::Verdict& verdict = *receipt.verdict;
  poll_until([&] { return verdict.given.load(); });
  verdict.seen = true;
  if (verdict.outcome.failure) throw Error(*verdict.outcome.failure);
  if (receipt.unqueued) throw Error(*receipt.unqueued);
  // The device may have failed after the host's half had ended.
  receipt.passed.wait();
  return verdict.outcome.report;
}

}  // namespace

bool Transfer::done() const {
  if (!receipt_) return true;
  try {
    if (!receipt_->passed.done()) return false;
  } catch (const std::exception&) {
    // The transfer has that failure too.
  }
  conclude(*receipt_);
  return true;
}

TransferReport Transfer::wait() const { return receipt_ ? conclude(*receipt_) : TransferReport(); }

}  // namespace headrace
