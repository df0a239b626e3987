// The tensors that --input and --output give a case, each as SLOT=FILE. Their files say what shapes
// and types the case has:
//
//   `softmax axis=0 --input src=x.npy` is "softmax axis=0 src=4x5 dtype=f16".

#ifndef TESSERA_TOOLS_IO_CASE_TENSORS_H_
#define TESSERA_TOOLS_IO_CASE_TENSORS_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/host_tensor.h"
#include "core/ops/operator.h"
#include "core/ops/problem.h"

namespace tessera {

struct SlotFile {
  const Slot* slot = nullptr;
  std::string path;
  std::optional<DataType> dtype;  // Unset for f64, which takes the case's type.
  Dims shape;
};

// From the values of --input, or of --output. Where one slot can be meant, it needs no SLOT=.
absl::StatusOr<std::vector<SlotFile>> MatchSlotFiles(const Operator& op, bool outputs,
                                                     const std::vector<std::string>& arguments);

// The words that `line` lacks to describe the files. Fails if it says otherwise than they do.
// `dtype` is for a line that names no type, and may be empty.
absl::StatusOr<std::vector<std::string>> WordsForFiles(const Operator& op, absl::string_view line,
                                                       absl::string_view dtype,
                                                       const std::vector<SlotFile>& files);

// Fails unless each file suits its slot of the problem.
absl::StatusOr<HostTensors> ReadSlotFiles(const Problem& problem,
                                          const std::vector<SlotFile>& files);

}  // namespace tessera

#endif  // TESSERA_TOOLS_IO_CASE_TENSORS_H_
