#pragma once

#include <array>

#include "kernels/plane_coder.hpp"

// What the .cu files of the planes codec offer. Each function queues kernels and returns.
namespace headrace::kernels::cuda {

struct PlacedTask : EncodeTask {
  std::byte* scratch;  // As long as the chunk.
};

struct ChunkPlan {
  std::array<std::uint16_t, planes::kWidest> stated;
  planes::Encoded encoded;
};

// Tasks and results may be pinned memory: each block touches only its own.
struct Encoding {
  const PlacedTask* tasks;
  ChunkPlan* plans;
  std::uint32_t* sizes;  // Those of the plans again, where they are quick to add up.
  planes::Encoded* results;
  std::byte* out;
};

// No task is wider than `widest`.
void encode_planes(const Stream& stream, const Encoding& encoding, std::uint32_t count, std::uint32_t widest);
void decode_planes(const Stream& stream, const DecodeTask* tasks, std::uint32_t count, std::uint32_t widest);

void load_encoder(const Device& device);
void load_decoder(const Device& device);

}  // namespace headrace::kernels::cuda
