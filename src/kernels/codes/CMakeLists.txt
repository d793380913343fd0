target_sources(headrace_objects PRIVATE
  bloom.cpp
  cipher.cpp
  erasure.cpp
  host/backend.cpp
  host/bloom.cpp
  host/cipher.cpp
  host/erasure.cpp
  staging.cpp
)
if(HEADRACE_HAS_CUDA)
  target_sources(headrace_objects PRIVATE cuda/bloom.cu cuda/cipher.cu cuda/crypter.cpp cuda/erasure.cu)
else()
  target_sources(headrace_objects PRIVATE cuda/absent.cpp)
endif()
