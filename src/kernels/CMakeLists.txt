target_sources(headrace_objects PRIVATE
  chunking.cpp
  cutter.cpp
  hash_queue.cpp
  hashing.cpp
  host/backend.cpp
  host/blake3.cpp
  host/blake3_simd.cpp
  host/copy_simd.cpp
  host/gear_simd.cpp
  host/plane_coder.cpp
  host/planes.cpp
  host/planes_simd.cpp
  host/rans_avx512.cpp
  host/rans_simd.cpp
  moves.cpp
  plane_coder.cpp
  uploader.cpp
  xet_hasher.cpp
)
if(HEADRACE_HAS_CUDA)
  target_sources(headrace_objects PRIVATE
    cuda/backend.cpp
    cuda/blake3.cu
    cuda/gear.cu
    cuda/moves.cu
    cuda/plane_coder.cpp
    cuda/planes_decode.cu
    cuda/planes_encode.cu
  )
else()
  target_sources(headrace_objects PRIVATE cuda/absent.cpp)
endif()
add_subdirectory(codes)
add_subdirectory(digests)
