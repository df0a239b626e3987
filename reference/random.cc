#include "reference/random.h"

#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <numbers>

#include "reference/coordinates.h"
#include "reference/tensor_values.h"

namespace tessera::reference {
namespace {

// Of Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3".
std::array<uint64_t, 4> Philox4x64(std::array<uint64_t, 4> x, uint64_t key) {
  using Product = unsigned __int128;
  for (uint64_t round = 0; round < 10; ++round) {
    const Product first = Product{x[0]} * 0xD2E7470EE14C6C93;
    const Product second = Product{x[2]} * 0xCA5A826395121157;
    x = {static_cast<uint64_t>(second >> 64) ^ x[1] ^ (key + round * 0x9E3779B97F4A7C15),
         static_cast<uint64_t>(second),
         static_cast<uint64_t>(first >> 64) ^ x[3] ^ (round * 0xBB67AE8584CAA73B),
         static_cast<uint64_t>(first)};
  }
  return x;
}

// The top `digits` bits of a word of the stream, as a fraction.
double RandomFraction(const Request& request, int64_t word, int digits) {
  const auto scalar = [&](absl::string_view slot) {
    uint64_t bits = 0;
    std::memcpy(&bits, request.input(slot).bytes().data(), sizeof(bits));
    return bits;
  };
  const auto block = static_cast<uint64_t>(word / 8);
  const uint64_t pair = Philox4x64({block + 1, scalar("counter")}, scalar("key"))[word % 8 / 2];
  const auto bits = static_cast<uint32_t>(word % 2 == 0 ? pair : pair >> 32);
  return std::ldexp(bits >> (32 - digits), -digits);
}

}  // namespace

Expected Evaluate(const RandomNumbers& op, const Request& request) {
  const Indices indices = RequestedIndices(request);
  if (op.distribution == RandomNumbers::Distribution::kUniform) {
    const DataType type = request.output.dtype;
    const int digits = type == DataType::kF32 ? 24 : (type == DataType::kF16 ? 11 : 8);
    return ExactResult(
        indices.unaryExpr([&](int64_t index) { return RandomFraction(request, index, digits); }));
  }
  Approximate normals = Zeros(indices.size());
  for (int64_t i = 0; i < indices.size(); ++i) {
    const int64_t first = indices[i] / 2 * 2;
    const Tracked radius = Sqrt(-2.0 * Log(Tracked(1 - RandomFraction(request, first, 24))));
    const Tracked angle = Tracked(2 * std::numbers::pi) * RandomFraction(request, first + 1, 24);
    normals.SetPart(i, Approximate(radius * (indices[i] == first ? Cos(angle) : Sin(angle))));
  }
  return TrackedResult(request, normals);
}

}  // namespace tessera::reference
