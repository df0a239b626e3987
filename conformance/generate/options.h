// The options of an operator: its types, the values of its flags and named attributes, its optional
// inputs and the storage of its tensors. Each is named by the word that it takes in a case line,
// such as "dtype=f16" or "src_storage=image2d", or else is "with bias" or "without bias".

#ifndef TESSERA_CONFORMANCE_GENERATE_OPTIONS_H_
#define TESSERA_CONFORMANCE_GENERATE_OPTIONS_H_

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cl/abi/device_info.h"
#include "conformance/inputs/random.h"
#include "conformance/sweep/placement.h"
#include "core/ops/problem.h"

namespace tessera::conformance {

inline constexpr Placement kViewPlacements[] = {Placement::kUnaligned, Placement::kScattered,
                                                Placement::kAligned, Placement::kColumnMajor};

// All options of the operator, less the kinds of image that the device lacks.
std::vector<std::string> OptionsOf(const Operator& op, const DeviceInfo& device);

// The options that this problem has. The first is its type.
std::vector<std::string> OptionsIn(const Problem& problem);

// None if the operator refuses the option on these tensors.
std::optional<Problem> WithOption(const Problem& problem, const std::string& option);

// The problem with one random change to one of `options`, an integer attribute, the placement, or
// whether an input is constant. The inputs keep their shapes. None if the operator refuses it.
std::optional<Problem> WithRandomChange(const Problem& problem,
                                        std::span<const std::string> options, Random& random);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_OPTIONS_H_
