find_path(HEADRACE_CBLAS_HEADERS cblas.h PATH_SUFFIXES openblas REQUIRED)
target_include_directories(headrace_objects SYSTEM PRIVATE ${HEADRACE_CBLAS_HEADERS})

target_sources(headrace_objects PRIVATE
  ends/file_endpoint.cpp
  ends/memory_endpoint.cpp
  ends/output_file.cpp
  ends/process_endpoint.cpp
  ends/spill_file.cpp
  engine.cpp
  graph/axes.cpp
  graph/elementwise.cpp
  graph/node.cpp
  graph/operators.cpp
  graph/promotion.cpp
  graph/soundness.cpp
  kernels/halo.cpp
  kernels/host/boxes.cpp
  kernels/host/evaluate.cpp
  kernels/host/host.cpp
  kernels/host/keyed.cpp
  kernels/host/multiply.cpp
  kernels/host/order.cpp
  kernels/host/sums.cpp
  kernels/kernel_libraries.cpp
  kernels/kernels.cpp
  lower/blockwise.cpp
  lower/bound.cpp
  lower/boxes.cpp
  lower/builder.cpp
  lower/elementwise.cpp
  lower/items.cpp
  lower/job.cpp
  lower/pieces.cpp
  lower/recut.cpp
  lower/sorter.cpp
  lower/sparse.cpp
  lower/sums.cpp
  lower/tiling.cpp
  open.cpp
  pairs/formula.cpp
  pairs/groups.cpp
  pairs/join.cpp
  pairs/pairs.cpp
  pairs/phases.cpp
  pairs/sort.cpp
  pairs/windows.cpp
  plan/blocks.cpp
  plan/fifo.cpp
  plan/hazards.cpp
  plan/orders.cpp
  plan/own_part.cpp
  plan/passes.cpp
  plan/placer.cpp
  plan/plan.cpp
  plan/planned.cpp
  plan/schedulers.cpp
  plan/shares.cpp
  plan/space.cpp
  plan/staging.cpp
  plan/task_graph.cpp
  plan/victream.cpp
  ranks.cpp
  run/accord.cpp
  run/destinations.cpp
  run/executor.cpp
  run/ledger.cpp
  run/local_runtime.cpp
  run/reports.cpp
  run/tiers.cpp
  serve/client.cpp
  serve/connection.cpp
  serve/holdings.cpp
  serve/line.cpp
  serve/remote_runtime.cpp
  serve/request.cpp
  serve/server.cpp
  sparse/compressed.cpp
  sparse/matrix.cpp
)
# Each step rounds by itself, as it does in NumPy and on a GPU.
set_source_files_properties(kernels/host/boxes.cpp kernels/host/evaluate.cpp TARGET_DIRECTORY headrace_objects
  PROPERTIES COMPILE_OPTIONS -ffp-contract=off)

if(HEADRACE_HAS_CUDA)
  target_sources(headrace_objects PRIVATE
    kernels/cuda/blas.cpp
    kernels/cuda/cuda.cpp
    kernels/cuda/evaluate.cu
    kernels/cuda/lookups.cu
    kernels/cuda/order.cu
    kernels/cuda/reduce.cu
    kernels/cuda/scan.cu
    kernels/cuda/squares.cu
    kernels/cuda/stencil.cu
    kernels/cuda/stretches.cu
  )
  set_source_files_properties(kernels/cuda/blas.cpp TARGET_DIRECTORY headrace_objects
    PROPERTIES COMPILE_DEFINITIONS HEADRACE_CUDA_LIBRARIES="${CUDAToolkit_LIBRARY_DIR}")
else()
  target_sources(headrace_objects PRIVATE kernels/cuda/absent.cpp)
endif()
