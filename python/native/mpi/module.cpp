// A module of its own, so that only a program that asks for MPI loads it.

#include <mpi.h>
#include <nanobind/stl/optional.h>

#include <headrace/mpi_flow.hpp>

#include "flow.hpp"

namespace {

namespace nb = nanobind;
using headrace::python::EngineMaker;
using headrace::python::WithoutGil;

bool ask(int (*whether)(int*)) {
  int answer = 0;
  whether(&answer);
  return answer != 0;
}

// False if the program has done so itself.
bool start() {
  if (ask(MPI_Initialized)) return false;
  int level = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &level);
  return true;
}

void finish() {
  if (!ask(MPI_Finalized)) MPI_Finalize();
}

// Gives an EngineMaker, this process's rank, and how many there are. A communicator comes as Fortran numbers it.
nb::tuple join(std::optional<MPI_Fint> number) {
  if (ask(MPI_Finalized)) throw headrace::Error(headrace::Errc::invalid_argument, "MPI has been finalized");
  MPI_Comm communicator = number ? MPI_Comm_f2c(*number) : MPI_COMM_WORLD;
  if (communicator == MPI_COMM_NULL)
    throw headrace::Error(headrace::Errc::invalid_argument, "MPI_COMM_NULL has no ranks");
  {
    // Until a rank has had an engine, nothing tells the others if it ends, as it may while it opens its devices.
    const nb::gil_scoped_release without_gil;
    headrace::flow::spread_over(communicator, {.devices = {headrace::Device::open("cpu")}});
  }
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(communicator, &rank);
  MPI_Comm_size(communicator, &size);
  const nb::capsule maker(
      new EngineMaker([=](const headrace::flow::EngineOptions& options) { return spread_over(communicator, options); }),
      [](void* held) noexcept { delete static_cast<EngineMaker*>(held); });
  return nb::make_tuple(maker, rank, size);
}

}  // namespace

NB_MODULE(_native_mpi, module) {
  module.def("start", start, WithoutGil());
  module.def("finish", finish, WithoutGil());
  module.def("join", join, nb::arg().none());
}
