// The kernels behind the FFT operators and FFT convolution.
//
// A transform runs along the middle axis of complex values [outer, length, inner], in Stockham
// passes that need no reordering. In a pass each work-item transforms up to 16 values in registers,
// or each work-group transforms up to thousands in local memory (local_pass.h). Between passes the
// values are f32. The caller says how the first pass reads and the last writes, so gathering,
// padding and epilogues need no kernels of their own.
//
// A length with a prime factor above 7 takes Bluestein's method. As 2ft = f^2 + t^2 - (f - t)^2,
// the transform is a convolution with a chirp, between two multiplications by its conjugate.

#ifndef TESSERA_CL_OPS_FFT_FFT_KERNELS_H_
#define TESSERA_CL_OPS_FFT_FFT_KERNELS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "cl/abi/recipe.h"
#include "cl/ops/fft/butterflies.h"
#include "cl/writer/launch_writer.h"

namespace tessera::fft {

// A work-item's part in one pass.
struct Pass {
  writer::LaunchWriter& w;
  writer::Tile outer;
  writer::Tile inner;
  // The memory behind those arguments that have a fixed name so that passes can share a program.
  std::map<std::string, std::string> sources;
};

using Positions = std::vector<writer::Tile>;
using Source = std::function<std::vector<Complex>(Pass&, const Positions&)>;
using Sink = std::function<void(Pass&, const Positions&, const std::vector<Complex>&)>;

// For a tensor whose last axis holds the two parts, or only the real one. The axes before `axis`
// are the outer index, and those after it the inner.
Source ReadFrom(const TensorView& tensor, int axis);
Sink WriteTo(const TensorView& tensor, int axis);

// How passes in local memory run.
struct Schedule {
  int local = 0;    // The greatest radix of such a pass. With 0 there is none.
  int threads = 1;  // Of a work-group.
  int radix = 16;   // Of a stage, which a work-item does in registers. A quarter more may be used.
  int width = 1;    // The transforms that a work-item does at once, as vectors.
};

struct Transform {
  std::string name;  // Transforms of one name share temporaries, so they must be of one size.
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
  bool inverse = false;   // It also divides by the length.
  bool constant = false;  // It runs at bind time.
  Source source;
  Sink sink;
  Schedule schedule;
};

// The real and imaginary parts must number below 2^31.
absl::Status Add(Recipe& recipe, const writer::Lowering& lowering, const Transform& transform);

// The length itself, or that to which Bluestein's method pads it.
int64_t TransformedLength(int64_t length);

// The transform's relative error in the 2-norm, at most, in f32 roundings.
double Roundings(int64_t length);
// The factor by which the worst error of one element may exceed what those roundings give.
double WorstExcess(int64_t length);

}  // namespace tessera::fft

#endif  // TESSERA_CL_OPS_FFT_FFT_KERNELS_H_
