// Cuts and hashes device memory where it lies, and prints its Xet hash. Usage: chunk_memory cpu|cuda TEXT

#include <iostream>
#include <string_view>

#include <headrace/chunking.hpp>

int main(int argc, char** argv) try {
  using namespace headrace;
  if (argc != 3) throw Error(Errc::invalid_argument, "usage: chunk_memory cpu|cuda TEXT");
  const std::string_view text = argv[2];

  const Stream stream(Device::open(argv[1]));
  const Buffer buffer(stream.device(), text.size());
  stream.copy(buffer.span(), {text.data(), text.size(), Memory::host});

  Chunker chunker(stream);
  XetHasher hasher;
  for (const Chunk& chunk : chunker.update(buffer.span())) hasher.add(chunk);
  for (const Chunk& chunk : chunker.finish()) hasher.add(chunk);
  std::cout << to_xet_hex(hasher.finish()) << '\n';
} catch (const headrace::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
