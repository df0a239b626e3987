// Structure-aware mutators for the fuzzer. They keep an input well formed, whereas changes of
// single bytes seldom get past a parser's first step.

#ifndef TESSERA_CONFORMANCE_FUZZ_MUTATORS_H_
#define TESSERA_CONFORMANCE_FUZZ_MUTATORS_H_

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"

namespace tessera::fuzz {

// Replaces a number with one at the edge of some range, or repeats or drops a word.
std::string MutateText(absl::string_view text, uint32_t seed);

// Changes a node, an attribute, a port or an initializer of an ONNX model.
std::string MutateModel(absl::string_view bytes, uint32_t seed);

}  // namespace tessera::fuzz

#endif  // TESSERA_CONFORMANCE_FUZZ_MUTATORS_H_
