// A float matrix product on the host, step by step as some hardware or faulty kernel would do it.

#ifndef TESSERA_CONFORMANCE_CHECK_TESTS_SIMULATED_GEMM_H_
#define TESSERA_CONFORMANCE_CHECK_TESTS_SIMULATED_GEMM_H_

#include <cstdint>

#include "core/host_tensor.h"

namespace tessera::conformance {

// The default sums in f32, in order.
struct SimulatedHardware {
  bool tf32_operands = false;
  bool f16_sums = false;
  // If positive, a matrix unit that adds this many products at once, keeping `extra_bits` more than
  // f32 while it aligns them.
  int group = 0;
  int extra_bits = 0;
  int64_t dropped_term = -1;
  int64_t chain = 0;  // The terms that one accumulator takes. 0 for as many as the bounds allow.
};

// a [m, k] times the transpose of b [n, k], in their type.
HostTensor SimulateGemm(const HostTensor& a, const HostTensor& b,
                        const SimulatedHardware& hardware);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_CHECK_TESTS_SIMULATED_GEMM_H_
