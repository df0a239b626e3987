#include "reference/pack.h"

#include <cstdint>
#include <utility>

namespace tessera::reference {
namespace {

struct Packing {
  bool right = false;  // src is k x rows, and not rows x k.
  int64_t block_rows = 0;
  int64_t block_depth = 0;
  int64_t blocks = 0;
  bool interleave = false;
  bool depth_major = false;
};

// Takes the lowest digit off a mixed-radix number.
int64_t TakeDigit(int64_t& number, int64_t radix) {
  return std::exchange(number, number / radix) % radix;
}

// The element of src that `index` of dst holds, or 0 in the padding.
double PackedValue(const Packing& packing, const HostTensor& src, const TensorInfo& dst,
                   int64_t index) {
  const int64_t lines = packing.depth_major ? packing.block_depth : packing.block_rows;
  const int64_t line_length = packing.depth_major ? packing.block_rows : packing.block_depth;
  int64_t column = TakeDigit(index, dst.dim(-1));
  const int64_t group = TakeDigit(index, dst.dim(-2));
  const int64_t batch = index;

  const int64_t in_line = TakeDigit(column, line_length);
  int64_t line_and_block = TakeDigit(column, lines * packing.blocks);
  const int64_t fastest = TakeDigit(line_and_block, packing.interleave ? packing.blocks : lines);
  const int64_t line = packing.interleave ? line_and_block : fastest;
  const int64_t block = packing.interleave ? fastest : line_and_block;

  const int64_t row = (group * packing.blocks + block) * packing.block_rows +
                      (packing.depth_major ? in_line : line);
  const int64_t depth = column * packing.block_depth + (packing.depth_major ? line : in_line);
  const int64_t y = packing.right ? depth : row;
  const int64_t x = packing.right ? row : depth;
  const int64_t height = src.info().dim(-2);
  const int64_t width = src.info().dim(-1);
  return y < height && x < width ? src.Get((batch * height + y) * width + x) : 0;
}

Expected Pack(const Packing& packing, const Request& request) {
  const HostTensor& src = request.input("src");
  Expected expected = {.exact = true};
  for (const int64_t index : request.indices) {
    expected.elements.push_back({.value = PackedValue(packing, src, request.output, index)});
  }
  return expected;
}

}  // namespace

Expected Evaluate(const PackLhs& op, const Request& request) {
  return Pack({.right = false,
               .block_rows = op.m0,
               .block_depth = op.k0,
               .blocks = op.v0,
               .interleave = op.interleave,
               .depth_major = op.transpose},
              request);
}

Expected Evaluate(const PackRhs& op, const Request& request) {
  return Pack({.right = true,
               .block_rows = op.n0,
               .block_depth = op.k0,
               .blocks = op.h0,
               .interleave = op.interleave,
               .depth_major = !op.transpose},
              request);
}

}  // namespace tessera::reference
