// The generated cases that the suites of all four convolutions share.

#ifndef TESSERA_CONFORMANCE_SUITES_CONVOLUTION_SWEEPS_H_
#define TESSERA_CONFORMANCE_SUITES_CONVOLUTION_SWEEPS_H_

#include "conformance/generate/builder/kernel_configs.h"
#include "conformance/generate/builder/suite_builder.h"

namespace tessera::conformance {

enum class ConvolutionKind { k2d, kDepthwise, kTransposed, k3d };

// The methods that apply to every convolution whose tensors are buffers.
inline constexpr const char* kGeneralMethods[] = {"direct", "indirect", "implicit_gemm", "im2col"};

// Sizes around the tile of each picked variant.
void SweepVariants(ConvolutionKind kind, const ConfigSpace& space, SuiteBuilder& suite);

// Kernel sizes, strides, dilations and paddings from a fixed seed, drawn apart for each axis.
void SweepGeometries(ConvolutionKind kind, SuiteBuilder& suite);

// Direct convolution with each of src, weights and dst in a buffer or in each kind of image.
void SweepImages(ConvolutionKind kind, SuiteBuilder& suite);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_SUITES_CONVOLUTION_SWEEPS_H_
