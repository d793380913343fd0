#include "stream.hpp"

void choose_gpu(int /*rank_in_node*/) {}

std::unique_ptr<Stream> make_gpu_stream(Stream::Priority /*priority*/) {
  fail("the device heap is on a GPU, but this example was built without CUDA; an empty CUDA_VISIBLE_DEVICES hides it");
}
