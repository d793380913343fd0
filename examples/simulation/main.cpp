// All the parts together. Heat spreads over a plate whose edges wrap around, and each rank has a band of its rows.
//
//   mpirun -n 2 simulation FOLDER ROWS COLUMNS STEPS
//
// FOLDER/input and FOLDER/output are raw float64. Kill the job whenever you like, and start it again with any number of
// ranks: it goes on from its last checkpoint, and ends with the same bits.

#include <array>
#include <charconv>
#include <cstdio>
#include <string>
#include <utility>

#include <headrace/mpi_checkpoint.hpp>
#include <headrace/mpi_flow.hpp>
#include <headrace/transfer.hpp>

#include "diffusion.hpp"

namespace {

using namespace headrace;
namespace fs = std::filesystem;

constexpr std::uint64_t kStepsBetweenCheckpoints = 100;

template <class T>
T* allocate_on_device(std::size_t count) {
  void* memory = shmem_malloc_with_hints(count * sizeof(T), SHMEMX_MALLOC_DEVICE);
  if (memory == nullptr) throw std::runtime_error("the device heap is full; raise HEADRACE_SHMEM_DEVICE_SIZE");
  return static_cast<T*>(memory);
}

class Band {
 public:
  Band(std::uint64_t rows, std::uint64_t columns) : rows_(rows), columns_(columns) {
    // A symmetric allocation has the same size on every rank.
    for (double*& grid : grids_) grid = allocate_on_device<double>((rows / ranks_ + 3) * columns);
    for (int side = 0; side < 2; ++side) shmem_uint64_p(arrived_ + side, 0, rank_);
    shmem_barrier_all();
  }

  [[nodiscard]] const Stream& stream() const { return stream_; }
  [[nodiscard]] std::uint64_t offset_in_file() const { return first_row(rank_) * columns_ * sizeof(double); }
  [[nodiscard]] Array heat() const {
    const Span cells(grids_[0] + columns_, rows_of(rank_) * columns_ * sizeof(double),
                     on_gpu_ ? Memory::device : Memory::host);
    return {"heat", DType::float64, {rows_of(rank_), columns_}, cells, {}, {first_row(rank_), 0}, {rows_, columns_}};
  }

  // On a GPU this only queues work. A neighbour fills a halo again only once it has had our next rows, by when we have
  // read it.
  void step() {
    const int before = (rank_ + ranks_ - 1) % ranks_;
    const int after = (rank_ + 1) % ranks_;
    double* grid = grids_[0];
    ++exchanges_;
    shmemx_double_put_signal_on_stream(grid + (rows_of(before) + 1) * columns_, grid + columns_, columns_, arrived_,
                                       exchanges_, SHMEM_SIGNAL_SET, before, cuda_stream_);
    shmemx_double_put_signal_on_stream(grid, grid + rows_of(rank_) * columns_, columns_, arrived_ + 1, exchanges_,
                                       SHMEM_SIGNAL_SET, after, cuda_stream_);
    for (int side = 0; side < 2; ++side) {
      shmemx_signal_wait_until_on_stream(arrived_ + side, SHMEM_CMP_GE, exchanges_, cuda_stream_);
    }
    const Diffusion diffusion{grid, grids_[1], rows_of(rank_), columns_};
    if (on_gpu_) {
      launch(diffusion, cuda_stream_);
    } else {
      for (std::size_t cell = 0; cell < diffusion.rows * columns_; ++cell) diffusion(cell);
    }
    std::swap(grids_[0], grids_[1]);
  }

 private:
  [[nodiscard]] std::uint64_t first_row(int rank) const { return rows_ * rank / ranks_; }
  [[nodiscard]] std::uint64_t rows_of(int rank) const { return first_row(rank + 1) - first_row(rank); }

  const std::uint64_t rows_, columns_;
  const int rank_ = shmem_my_pe(), ranks_ = shmem_n_pes();
  const bool on_gpu_ = shmemx_device() >= 0;
  shmemx_stream_t cuda_stream_ = on_gpu_ ? create_cuda_stream() : nullptr;
  const Stream stream_ = on_gpu_
                             ? Stream::from_cuda(Device::open("cuda:" + std::to_string(shmemx_device())), cuda_stream_)
                             : Stream(Device::open("cpu"));
  std::uint64_t* const arrived_ = allocate_on_device<std::uint64_t>(2);
  std::array<double*, 2> grids_{};
  std::uint64_t exchanges_ = 0;
};

std::optional<Checkpoint> find_checkpoint(const Store& store) {
  try {
    return Checkpoint(store, "latest");
  } catch (const Error& error) {
    if (error.code() != Errc::not_a_store && error.code() != Errc::not_found) throw;
    return std::nullopt;
  }
}

void simulate(const fs::path& folder, std::uint64_t rows, std::uint64_t columns, std::uint64_t steps) {
  const bool leads = shmem_my_pe() == 0;
  Band band(rows, columns);
  const Store store(folder / "store");
  const Checkpointer checkpointer(store, band.stream().device());

  std::uint64_t step = 0;
  if (const std::optional<Checkpoint> checkpoint = find_checkpoint(store)) {
    checkpointer.load(*checkpoint, {band.heat()}, band.stream());
    step = std::stoull(checkpoint->values());
  } else {
    read_async(File::open(folder / "input"), band.offset_in_file(), band.heat().data, band.stream()).wait();
  }
  if (step > steps) throw std::invalid_argument("the last checkpoint is past that, at step " + std::to_string(step));
  if (leads) std::printf("from step %lu, on %s\n", step, band.stream().device().name().c_str());

  while (step < steps) {
    band.step();
    if (++step % kStepsBetweenCheckpoints != 0) continue;
    save_collectively(MPI_COMM_WORLD, checkpointer, {{band.heat()}, std::to_string(step)}, band.stream(),
                      {"step-" + std::to_string(step)});
    if (!leads) continue;
    std::printf("saved step %lu\n", step);
    store.keep_last(2);
    store.gc();
  }

  const File output = File::open(folder / "output", FileMode::update);
  write_async(output, band.offset_in_file(), band.heat().data, band.stream()).wait();
  output.sync();
  shmem_barrier_all();
}

// With a small budget on purpose: the file may be of any size.
void summarize(const fs::path& folder, std::uint64_t rows, std::uint64_t columns) {
  const flow::Engine engine = flow::spread_over(MPI_COMM_WORLD, {.device_memory = {8 << 20}});
  const flow::Array heat = engine.open_raw(folder / "output", DType::float64, {rows, columns});
  double total = 0;
  double hottest = 0;
  engine.run({{heat.sum(), Span(&total, sizeof total, Memory::host)},
              {heat.max(), Span(&hottest, sizeof hottest, Memory::host)}});
  if (shmem_my_pe() == 0) std::printf("total %.17g, hottest %.17g\n", total, hottest);
}

std::uint64_t parse(std::string_view text, std::uint32_t least) {
  std::uint32_t number = 0;
  const char* end = text.data() + text.size();
  if (const auto [stop, error] = std::from_chars(text.data(), end, number);
      stop != end || error != std::errc() || number < least || number > 1'000'000'000) {
    throw std::invalid_argument(std::string(text) + " is not a number from " + std::to_string(least) + " to 10^9");
  }
  return number;
}

}  // namespace

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  shmem_init();
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  try {
    if (argc != 5) throw std::invalid_argument("usage: simulation FOLDER ROWS COLUMNS STEPS");
    const std::uint64_t rows = parse(argv[2], shmem_n_pes());
    const std::uint64_t columns = parse(argv[3], 1);
    simulate(argv[1], rows, columns, parse(argv[4], 0));
    summarize(argv[1], rows, columns);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "simulation: %s\n", error.what());
    shmem_global_exit(1);
  }
  shmem_finalize();
  MPI_Finalize();
}
