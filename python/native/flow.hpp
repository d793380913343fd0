#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include <headrace/flow.hpp>

// What the bindings of the dataflow engine share. Types, functions and rules cross by name.
namespace headrace::python {

using Lazy = flow::Array;
using WithoutGil = nanobind::call_guard<nanobind::gil_scoped_release>;
// The module for MPI hands one over in a capsule, so that the other module need not load MPI.
using EngineMaker = std::function<flow::Engine(const flow::EngineOptions&)>;

template <class T>
T known(const std::optional<T>& parsed, std::string_view name, const char* kind) {
  if (!parsed) throw Error(Errc::invalid_argument, "'" + std::string(name) + "' is not " + kind);
  return *parsed;
}

inline DType type_named(std::string_view name) { return known(parse_dtype(name), name, "a type that Headrace knows"); }

// Any thread may let go of it.
std::shared_ptr<nanobind::object> share(nanobind::object object);
// They take the GIL to call the listener, which must outlive them.
flow::RunOptions make_run_options(const std::optional<std::string>& scheduler, nanobind::handle listener);

// A forked child has none of the engine's threads, and would wait for them for ever.
struct EngineHandle {
  explicit EngineHandle(flow::Engine made) : engine(std::make_unique<flow::Engine>(std::move(made))) {}
  EngineHandle(const EngineHandle&) = delete;
  EngineHandle& operator=(const EngineHandle&) = delete;
  ~EngineHandle() {
    if (::getpid() != process) (void)engine.release();  // NOLINT(bugprone-unused-return-value)
  }

  std::unique_ptr<flow::Engine> engine;
  const pid_t process = ::getpid();
};

void bind_datasets(nanobind::module_& module);

}  // namespace headrace::python
