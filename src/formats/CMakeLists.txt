target_sources(headrace_objects PRIVATE
  dtype.cpp
  formats.cpp
  literal.cpp
  matrix_market.cpp
  matrix_market_syntax.cpp
  npy.cpp
  npz.cpp
  object_graph.cpp
  pickle.cpp
  reader.cpp
  safetensors.cpp
  storages.cpp
  torch.cpp
  zip.cpp
)
