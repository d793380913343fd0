target_sources(headrace_objects PRIVATE
  batch.cpp
  digester.cpp
  host/backend.cpp
  host/serial.cpp
  host/window_scanner.cpp
  host/windows_simd.cpp
  segments.cpp
)
if(HEADRACE_HAS_CUDA)
  target_sources(headrace_objects PRIVATE cuda/segments.cu cuda/windows.cu)
else()
  target_sources(headrace_objects PRIVATE cuda/absent.cpp)
endif()
