// Stands in for this folder in a build without CUDA, where no CUDA device can be opened to reach it.

#include <exception>

#include "kernels/codes/backend.hpp"

namespace headrace::kernels {

void clear_filter_with_cuda(Span /*filter*/, const Stream& /*stream*/) { std::terminate(); }
void insert_with_cuda(Span /*filter*/, ConstSpan /*hashes*/, const Stream& /*stream*/) { std::terminate(); }
void query_with_cuda(ConstSpan /*filter*/, ConstSpan /*hashes*/, Span /*answers*/, const Stream& /*stream*/) {
  std::terminate();
}

void mix_with_cuda(const Mixture& /*mixture*/, const Stream& /*stream*/) { std::terminate(); }

std::unique_ptr<Crypter> make_cuda_crypter(const Stream& /*stream*/) { std::terminate(); }

}  // namespace headrace::kernels
