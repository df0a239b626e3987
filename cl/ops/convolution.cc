#include "cl/ops/convolution.h"

#include "cl/ops/contraction/contraction.h"
#include "cl/ops/contraction/epilogue_steps.h"

namespace tessera {
namespace {

using contraction::AxisDigits;
using contraction::Contraction;
using contraction::Digits;
using contraction::kColumn;
using contraction::kRow;

// Implicit GEMM. A row is an output pixel, and the depth runs over one filter in its stored order.
Contraction DescribeConv2d(const Problem& problem) {
  const Conv2d& op = *problem.op().As<Conv2d>();
  const TensorInfo& src = problem.tensor("src");
  const TensorInfo& weights = problem.tensor("weights");
  const TensorInfo& dst = problem.tensor("dst");
  const bool channels_last = op.layout == Layout::kChannelsLast;
  const int channel_axis = channels_last ? 3 : 1;

  Contraction c{
      .name = "conv2d",
      .a = {{"src", src}, {Digits{}, AxisDigits(src, 0, 1), AxisDigits(weights, 1, 4)}},
      .b = {{"weights", weights}, {Digits{}, AxisDigits(weights, 0, 1), AxisDigits(weights, 1, 4)}},
      .precision = op.precision,
      .epilogue = {.output = {{"dst", dst},
                              {Digits{}, AxisDigits(dst, 0, 1),
                               AxisDigits(dst, channel_axis, channel_axis + 1)}}}};
  for (int i = 0; i < 2; ++i) {
    const int axis = i + (channels_last ? 1 : 2);
    c.a.digits[kRow].push_back({axis, dst.dim(axis), op.stride[i]});
    c.a.digits[kColumn][axis - 1].step = op.dilation[i];
    if (op.pad[i] > 0 || op.pad[i + 2] > 0) c.a.padding.push_back({axis, op.pad[i]});
    c.epilogue.output.digits[kRow].push_back({axis, dst.dim(axis)});
  }
  contraction::EpilogueBuilder steps(c.start);
  if (const TensorInfo* bias = problem.Find("bias")) steps.AddBias({"bias", *bias});
  steps.Activate(op.activation);
  c.epilogue = steps.Finish(c.epilogue.output);
  return c;
}

}  // namespace

Implementation ImplementationOf(const Conv2d& /*op*/) {
  return contraction::Implement(DescribeConv2d);
}

}  // namespace tessera
