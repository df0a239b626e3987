#include "conformance/suites/suites.h"

#include <algorithm>
#include <iterator>
#include <string>
#include <utility>

#include "cl/ops/registry.h"
#include "conformance/suites/builder.h"
#include "conformance/suites/families.h"
#include "core/status.h"
#include "core/text.h"

namespace tessera::conformance {
namespace {

struct Suite {
  const char* op;
  void (*add_cases)(SuiteBuilder&);
};

constexpr Suite kSuites[] = {
    {"gemm", AddGemmCases},
    {"quantized_gemm", AddQuantizedGemmCases},
    {"matmul", AddMatMulCases},
    {"fully_connected", AddFullyConnectedCases},
    {"output_stage", AddOutputStageCases},
    {"pack_lhs", AddPackLhsCases},
    {"pack_rhs", AddPackRhsCases},
    {"conv2d", AddConv2dCases},
    {"depthwise_conv2d", AddDepthwiseConv2dCases},
    {"transposed_conv2d", AddTransposedConv2dCases},
    {"conv3d", AddConv3dCases},
    {"winograd_input", AddWinogradInputCases},
    {"winograd_filter", AddWinogradFilterCases},
    {"winograd_output", AddWinogradOutputCases},
    {"fft1d", AddFft1dCases},
    {"fft2d", AddFft2dCases},
    {"unary", AddUnaryCases},
    {"binary", AddBinaryCases},
    {"compare", AddRelationCases},
    {"where", AddWhereCases},
    {"complex_multiply", AddComplexMultiplyCases},
    {"cast", AddTypeCastCases},
    {"quantize", AddQuantizeCases},
    {"dequantize", AddDequantizeCases},
};

}  // namespace

absl::StatusOr<std::vector<Case>> SuiteOf(absl::string_view op, const DeviceInfo& device,
                                          Tier tier) {
  std::vector<std::string> names;
  for (const Suite& suite : kSuites) names.emplace_back(suite.op);
  TESSERA_ASSIGN_OR_RETURN(const int index, FindName("operator", op, names));
  SuiteBuilder builder(device, tier);
  kSuites[index].add_cases(builder);
  return std::move(builder).Finish();
}

absl::StatusOr<std::vector<Case>> AllSuites(const DeviceInfo& device, Tier tier) {
  std::vector<Case> all;
  for (const Operator& op : RegisteredOperators()) {
    TESSERA_ASSIGN_OR_RETURN(std::vector<Case> cases, SuiteOf(op.name(), device, tier));
    std::ranges::move(cases, std::back_inserter(all));
  }
  return all;
}

}  // namespace tessera::conformance
