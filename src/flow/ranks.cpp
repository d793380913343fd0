#include "flow/ranks.hpp"

#include <exception>

#include "flow/packing.hpp"

namespace headrace::flow {
namespace {

struct Answer {
  std::string step;
  bool failed = false;
  std::string cause;
  Bytes result;
};

void transcribe(auto& archive, Like<Answer> auto& it) { archive(it.step, it.failed, it.cause, it.result); }

[[noreturn]] void refuse_difference(std::uint32_t rank, std::string_view what) {
  fail(Errc::invalid_argument, "ranks 0 and {} differ in {}; every rank must make the same calls with the same arrays",
       rank, what);
}

}  // namespace

std::vector<Bytes> Ranks::agree(std::string_view name, const std::function<Bytes()>& step) {
  if (size() == 1) return {step()};
  Answer own{std::string(name)};
  std::exception_ptr failure;
  try {
    own.result = step();
  } catch (...) {
    failure = std::current_exception();
    own.failed = true;
    own.cause = current_error().what();
  }
  std::vector<Answer> answers;
  for (const Bytes& each : gather(pack(own))) answers.push_back(unpack<Answer>(each));
  if (failure) std::rethrow_exception(failure);
  std::vector<Bytes> results;
  for (Answer& answer : answers) {
    if (answer.failed) fail(Errc::peer_failed, "rank {} failed: {}", results.size(), answer.cause);
    results.push_back(std::move(answer.result));
  }
  for (std::uint32_t other = 1; other < size(); ++other) {
    if (answers[other].step != answers[0].step) refuse_difference(other, "what they ask of an engine");
  }
  return results;
}

void Ranks::together(std::string_view name, const std::function<void()>& step) {
  agree(name, [&] {
    step();
    return Bytes();
  });
}

void Ranks::require_same(std::string_view what, const std::function<Bytes()>& step) {
  const std::vector<Bytes> results = agree(what, step);
  for (std::uint32_t other = 1; other < size(); ++other) {
    if (results[other] != results[0]) refuse_difference(other, what);
  }
}

}  // namespace headrace::flow
