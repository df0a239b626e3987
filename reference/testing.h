// Inputs for the references' tests.

#ifndef TESSERA_REFERENCE_TESTING_H_
#define TESSERA_REFERENCE_TESTING_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/host_tensor.h"
#include "core/ops/problem.h"

namespace tessera::reference {

using Values = std::vector<double>;
using Data = std::map<std::string, Values>;

// Those that `data` leaves out get whole numbers from -14 to 14: in eighths for floats, and from 0
// for u8.
inline HostTensors SmallInputs(const Problem& problem, const Data& data = {}) {
  HostTensors inputs;
  for (const std::string& slot : problem.inputs()) {
    const TensorInfo& info = problem.tensor(slot);
    Values values;
    for (int64_t i = 0; i < info.elements(); ++i) {
      const auto whole = static_cast<double>((i * 37 + slot[0] + slot.size()) % 29);
      values.push_back(info.dtype == DataType::kU8 ? whole
                                                   : (whole - 14) / (IsFloat(info.dtype) ? 8 : 1));
    }
    inputs[slot] = HostTensor(info.dtype, info.shape, data.contains(slot) ? data.at(slot) : values);
  }
  return inputs;
}

}  // namespace tessera::reference

#endif  // TESSERA_REFERENCE_TESTING_H_
