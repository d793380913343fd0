target_sources(headrace_objects PRIVATE
  dtype.cpp
  formats.cpp
  literal.cpp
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
