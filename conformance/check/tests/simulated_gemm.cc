#include "conformance/check/tests/simulated_gemm.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "conformance/check/bounds.h"
#include "core/float16.h"

namespace tessera::conformance {
namespace {

double Truncate(double value, int digits) {
  if (value == 0) return 0;
  const double unit = std::ldexp(1.0, std::ilogb(value) + 1 - digits);
  return std::trunc(value / unit) * unit;
}

std::vector<double> Operand(const HostTensor& tensor, const SimulatedHardware& hardware) {
  std::vector<double> values(tensor.elements());
  tensor.GetRun(0, 1, values);
  for (double& value : values) value = hardware.tf32_operands ? Truncate(value, 11) : value;
  return values;
}

double SumOnMatrixUnit(std::span<const double> products, const SimulatedHardware& hardware) {
  double sum = 0;
  while (!products.empty()) {
    const auto group = products.first(std::min<size_t>(hardware.group, products.size()));
    products = products.subspan(group.size());
    double largest = std::abs(sum);
    for (const double product : group) largest = std::max(largest, std::abs(product));
    if (largest == 0) continue;
    const double unit = std::ldexp(1.0, std::ilogb(largest) - 23 - hardware.extra_bits);
    double units = std::trunc(sum / unit);
    for (const double product : group) units += std::trunc(product / unit);
    sum = Truncate(units * unit, 24);
  }
  return sum;
}

double Sum(std::span<const double> products, const SimulatedHardware& hardware) {
  if (hardware.group > 0) return SumOnMatrixUnit(products, hardware);
  float sum = 0;
  for (const double product : products) {
    sum = hardware.f16_sums ? HalfToFloat(RoundToHalf(sum + product))
                            : sum + static_cast<float>(product);
  }
  return sum;
}

}  // namespace

HostTensor SimulateGemm(const HostTensor& a, const HostTensor& b,
                        const SimulatedHardware& hardware) {
  const int64_t n = b.shape()[0];
  const int64_t k = b.shape()[1];
  const std::vector<double> lhs = Operand(a, hardware);
  const std::vector<double> rhs = Operand(b, hardware);
  HostTensor result(a.dtype(), {a.shape()[0], n});
  const bool coarse = hardware.group > 0 || hardware.f16_sums;
  const int64_t chain =
      hardware.chain > 0 ? hardware.chain : (coarse ? kLongestCoarseChain : kLongestF32Chain);
  std::vector<double> products(k);
  for (int64_t i = 0; i < result.elements(); ++i) {
    for (int64_t t = 0; t < k; ++t) products[t] = lhs[i / n * k + t] * rhs[i % n * k + t];
    if (hardware.dropped_term >= 0) products[hardware.dropped_term] = 0;
    float total = 0;
    for (int64_t first = 0; first < k; first += chain)
      total += static_cast<float>(
          Sum(std::span(products).subspan(first, std::min(chain, k - first)), hardware));
    result.Set(i, total);
  }
  return result;
}

}  // namespace tessera::conformance
