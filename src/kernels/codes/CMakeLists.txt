target_sources(headrace_objects PRIVATE host/cipher.cpp host/erasure.cpp)
