// The one description of a convolution that all methods (direct, implicit GEMM, Winograd and so on)
// work from. It covers 2D and 3D, both layouts, and grouped and depthwise convolutions. A
// transposed convolution becomes a few of these: see transposed.h.
//
// Output pixel p meets tap t at input coordinate p * stride + t * dilation - pad, on each axis.
// Outside the input lies zero, or for 8-bit tensors the zero point.

#ifndef TESSERA_CL_OPS_CONVOLUTION_DESCRIPTION_H_
#define TESSERA_CL_OPS_CONVOLUTION_DESCRIPTION_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cl/abi/recipe.h"
#include "cl/kernels/contraction/epilogue.h"
#include "cl/targets/profile.h"
#include "core/ops/activation.h"
#include "core/ops/requantization.h"

namespace tessera::convolution {

// A tensor, and what its axes mean. The spatial axes are consecutive.
struct Operand {
  const TensorInfo& info() const { return view.info; }
  bool is_image() const { return info().storage != Storage::kBuffer; }
  int64_t outer() const { return info().dim(outer_axis); }
  int64_t channels() const { return info().dim(channel_axis); }
  int64_t size(int spatial) const { return info().dim(first_spatial_axis + spatial); }
  // A coordinate for each axis of the tensor, in its order.
  template <typename T>
  std::vector<T> Arrange(const T& outer, const std::vector<T>& spatial, const T& channel) const {
    std::vector<T> coordinates(spatial.size() + 2, outer);
    coordinates[channel_axis] = channel;
    std::ranges::copy(spatial, coordinates.begin() + first_spatial_axis);
    return coordinates;
  }

  TensorView view;
  int outer_axis = 0;  // The batch; of the weights, the output channel.
  int first_spatial_axis = 1;
  int channel_axis = 3;  // Of the weights, the input channel within a group.
};

// Neighbouring phases of a transposed convolution, which read the same inputs. Each is an ordinary
// convolution. Tap t of phase f is the weights' t * period + f, and its output p is dst's
// p * period + f - crop, which is dropped if dst has no such pixel.
struct Phases {
  int64_t count = 1;
  int64_t period = 1;
  int64_t crop = 0;  // Below `count`.
};

struct Axis {
  int64_t stride = 1;
  int64_t dilation = 1;  // Negative in a phase of a transposed convolution, as `pad` may be.
  int64_t pad = 0;       // Before the input. What comes after it follows from the output's size.
  Phases phases;
};

struct Convolution {
  int rank() const { return static_cast<int>(axes.size()); }
  DataType dtype() const { return src.info().dtype; }
  bool has_terms() const { return src.info().elements() > 0 && weights.info().elements() > 0; }
  // Whether the target's heuristics may count on tensor cores.
  bool suits_tensor_cores(const DeviceInfo& device) const {
    return ProfileOf(device).convolution.tensor_cores &&
           (dtype() != DataType::kF32 || precision == Precision::kTf32);
  }
  // These count within one phase.
  int64_t taps(int spatial) const;
  int64_t outputs(int spatial) const;
  int64_t taps() const;
  int64_t terms() const { return taps() * weights.channels(); }  // Of each sum.
  int64_t pixels() const;                                        // Of the output, in all images.
  int64_t phases() const;
  // Whether any tap falls outside the input along this spatial axis.
  bool pads(int spatial) const;

  std::string name;  // The operator's.
  Operand src;
  Operand weights;
  Operand dst;
  std::vector<Axis> axes;
  int64_t groups = 1;
  std::optional<TensorView> bias;
  std::optional<Operand> residual;  // With dst's shape and axes.
  Activation activation;
  Requantization requantization;
  Precision precision = Precision::kFull;
  bool fast_methods = false;    // Allows methods that cost noticeable accuracy.
  bool sparse_weights = false;  // A hint that most filters have a weight near 0.
};

// The digits that count the phases, in the weights, dst or the residual.
contraction::Digits PhaseDigits(const Convolution& c, const Operand& operand);

// What an epilogue's indices count. Pixels are those of one phase, in all images.
enum class EpilogueForm {
  kPixelsByPhases,    // Rows are pixels, and columns are each phase's channels in turn.
  kPixelsByChannels,  // Batches are phases, rows are pixels, and columns are channels.
  kLines,  // Batches are the lines of all images, rows are channels, and columns run along a line.
};

// From sums to dst: bias, residual, then activation or requantization. In the first form, the
// channels may be cut into `batches` equal parts. It may add tables to the recipe.
contraction::Epilogue EpilogueOf(const Convolution& c, int64_t batches, Recipe& recipe,
                                 EpilogueForm form = EpilogueForm::kPixelsByPhases);

}  // namespace tessera::convolution

#endif  // TESSERA_CL_OPS_CONVOLUTION_DESCRIPTION_H_
