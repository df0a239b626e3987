// The fuzz targets: one for each parser, with what must hold for any input beyond not crashing.

#ifndef TESSERA_CONFORMANCE_FUZZ_TARGETS_H_
#define TESSERA_CONFORMANCE_FUZZ_TARGETS_H_

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "graph/ir/graph.h"

namespace tessera::fuzz {

// Whether the parser accepted the input, or an error if it broke a promise. Every refusal must be
// one that the command reports as bad input.
using Target = absl::StatusOr<bool> (*)(absl::string_view input);

// What these accept must be the same after it is written and read again.
absl::StatusOr<bool> CaseLine(absl::string_view input);
absl::StatusOr<bool> TuningFile(absl::string_view input);
absl::StatusOr<bool> Npy(absl::string_view input);

// Resolves a few combinations of each line of a sweep file. Each legal one must be a case line.
absl::StatusOr<bool> SweepFile(absl::string_view input);

// Reads and imports. The references compute what decides shapes, if it is small. Whatever is
// imported must convert to f16, and keep its inputs and outputs.
absl::StatusOr<bool> OnnxModel(absl::string_view input);
// The f16 graph that OnnxModel ends with.
absl::StatusOr<graph::Graph> OnnxModelInHalves(absl::string_view input);

}  // namespace tessera::fuzz

#endif  // TESSERA_CONFORMANCE_FUZZ_TARGETS_H_
