// The values that the harness accepts for each element of an output, as plain numbers.
//
//   const std::vector<AllowedValues> allowed = AllowedValuesOf(DataType::kF32, output);
//   allowed[0].low, allowed[0].high;  // Such as 0.99999988 and 1.00000024.
//
// They are found by asking the harness's own judge about values further and further from the exact
// one. So a reproducer agrees with the harness on every value, and knows none of its rules.

#ifndef TESSERA_CONFORMANCE_REPRO_ALLOWED_VALUES_H_
#define TESSERA_CONFORMANCE_REPRO_ALLOWED_VALUES_H_

#include <cstdint>
#include <vector>

#include "conformance/check/run_observer.h"
#include "core/data_type.h"

namespace tessera::repro {

// As `struct expected` in support/steps.h, which says what the fields mean.
struct AllowedValues {
  enum Also : int32_t { kNan = 1, kZero = 2, kMinusZero = 4 };

  int64_t index = 0;
  double exact = 0;
  double low = 0;
  double high = 0;
  double rms_unit = 0;
  float rms_slack = 0;
  int32_t also = 0;
};

std::vector<AllowedValues> AllowedValuesOf(DataType type,
                                           const conformance::RunObserver::Output& output);

}  // namespace tessera::repro

#endif  // TESSERA_CONFORMANCE_REPRO_ALLOWED_VALUES_H_
