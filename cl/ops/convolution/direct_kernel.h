// Direct convolution: a work-item keeps the sums of h0 x m0 output pixels and n0 output channels,
// and walks the taps and the input channels, k0 at a time. The same kernel serves dense, grouped
// and depthwise convolutions, on buffers and on images.
//
// Its indirect form takes m0 consecutive pixels of an image, whatever the width, and reads where
// their taps fall from a table that is made at bind time.

#ifndef TESSERA_CL_OPS_CONVOLUTION_DIRECT_KERNEL_H_
#define TESSERA_CL_OPS_CONVOLUTION_DIRECT_KERNEL_H_

#include "cl/abi/device_info.h"
#include "cl/ops/convolution/description.h"

namespace tessera::convolution {

// docs/reference/variants.md explains each parameter.
struct DirectSchedule {
  bool indirect = false;
  int h0 = 1;
  int m0 = 1;
  int n0 = 1;
  int k0 = 1;
  int unroll = 0;
  int pack_weights = 0;
  int local_m = 0;
  int local_n = 0;
};

// Whether n0 output channels are several whole groups, with as many inputs.
bool HasGroupsInVector(const Convolution& c, int n0);

// For a legal schedule.
absl::StatusOr<Recipe> WriteDirect(const Convolution& c, const DirectSchedule& s,
                                   const DeviceInfo& device);

}  // namespace tessera::convolution

#endif  // TESSERA_CL_OPS_CONVOLUTION_DIRECT_KERNEL_H_
