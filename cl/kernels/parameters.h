// Converts between a Variant's named parameters and a schedule, which is a struct of integers whose
// member initialisers are the defaults. Also lists a schedule's neighbours, for the tuner to try.

#ifndef TESSERA_CL_KERNELS_PARAMETERS_H_
#define TESSERA_CL_KERNELS_PARAMETERS_H_

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "core/ops/variant.h"
#include "core/status.h"
#include "core/text.h"

namespace tessera {

template <typename Schedule>
struct Parameter {
  absl::string_view name;
  int Schedule::* field;
  int min;
  int max;
  bool always_shown = false;  // Otherwise a variant leaves out the default.
};

template <typename Schedule>
Variant FormatParameters(std::string family, const Schedule& schedule,
                         const std::vector<Parameter<Schedule>>& parameters) {
  Variant variant{std::move(family)};
  for (const auto& parameter : parameters) {
    const int value = schedule.*parameter.field;
    if (parameter.always_shown || value != Schedule{}.*parameter.field)
      variant.parameters.emplace(parameter.name, value);
  }
  return variant;
}

// `schedule`, with the variant's values.
template <typename Schedule>
absl::StatusOr<Schedule> ParseParameters(const Variant& variant, Schedule schedule,
                                         const std::vector<Parameter<Schedule>>& parameters) {
  std::vector<std::string> names;
  names.reserve(parameters.size());
  for (const auto& parameter : parameters) names.emplace_back(parameter.name);
  for (const auto& [name, value] : variant.parameters) {
    TESSERA_ASSIGN_OR_RETURN(const int index, FindName("parameter", name, names));
    const auto& parameter = parameters[index];
    if (value < parameter.min || value > parameter.max) {
      return InvalidArgument(name, " is ", value, " but must be from ", parameter.min, " to ",
                             parameter.max);
    }
    schedule.*parameter.field = value;
  }
  return schedule;
}

// For a tuner: the schedule with one parameter doubled or halved.
template <typename Schedule>
std::vector<Schedule> DoubledOrHalved(const Schedule& schedule,
                                      const std::vector<Parameter<Schedule>>& parameters) {
  std::vector<Schedule> list;
  for (const auto& parameter : parameters) {
    const int value = schedule.*parameter.field;
    for (const int other : {std::max(2 * value, 1), value / 2}) {
      if (other >= parameter.min && other <= parameter.max)
        list.emplace_back(schedule).*parameter.field = other;
    }
  }
  return list;
}

// Those, and the schedule with other work-group shapes.
template <typename Schedule>
std::vector<Schedule> Neighbours(const Schedule& schedule,
                                 const std::vector<Parameter<Schedule>>& parameters) {
  std::vector<Schedule> list = DoubledOrHalved(schedule, parameters);
  for (const auto& [down, across] :
       {std::pair{0, 0}, {1, 1}, {8, 8}, {4, 16}, {16, 4}, {1, 64}, {64, 1}}) {
    list.push_back(schedule);
    list.back().local_m = down;
    list.back().local_n = across;
  }
  return list;
}

}  // namespace tessera

#endif  // TESSERA_CL_KERNELS_PARAMETERS_H_
