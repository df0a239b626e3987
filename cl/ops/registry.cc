#include "cl/ops/registry.h"

#include <utility>

#include "cl/ops/convolution.h"
#include "cl/ops/elementwise.h"
#include "cl/ops/fft.h"
#include "cl/ops/matrix.h"
#include "cl/ops/output_stage.h"
#include "cl/ops/pack.h"
#include "cl/ops/winograd.h"
#include "core/status.h"

namespace tessera {
namespace {

template <typename... Ops>
std::vector<std::pair<Operator, Implementation>> Entries() {
  return {{Ops(), ImplementationOf(Ops())}...};
}

auto Registry() {
  return Entries<Gemm, QuantizedGemm, MatMul, FullyConnected, PackLhs, PackRhs, OutputStage, Conv2d,
                 DepthwiseConv2d, TransposedConv2d, Conv3d, WinogradInput, WinogradFilter,
                 WinogradOutput, Fft1d, Fft2d, Unary, Binary, Relation, Where, ComplexMultiply,
                 TypeCast, Quantize, Dequantize>();
}

}  // namespace

std::vector<Operator> RegisteredOperators() {
  std::vector<Operator> operators;
  for (auto& [op, implementation] : Registry()) operators.push_back(std::move(op));
  return operators;
}

absl::StatusOr<Implementation> FindImplementation(const Operator& op) {
  for (auto& [known, implementation] : Registry()) {
    if (known.name() == op.name()) return std::move(implementation);
  }
  return Unimplemented(op.name(), ": this build has no kernels for the operator");
}

}  // namespace tessera
