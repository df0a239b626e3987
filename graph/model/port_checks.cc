#include "graph/model/port_checks.h"

#include <algorithm>
#include <cstdint>
#include <iterator>

#include "absl/strings/str_join.h"
#include "cl/runtime/internals.h"
#include "core/status.h"
#include "core/text.h"
#include "graph/model/runner.h"

namespace tessera::graph {
namespace {

std::string FormatShape(const std::vector<Dimension>& shape) {
  if (shape.empty()) return FormatDims({});
  return absl::StrJoin(shape, "x", [](std::string* text, const Dimension& dimension) {
    if (dimension.size >= 0) {
      absl::StrAppend(text, dimension.size);
    } else {
      absl::StrAppend(text, dimension.symbol.empty() ? "?" : Quote(dimension.symbol));
    }
  });
}

// Dimensions with one name may differ, as some exporters give every open size the same name.
absl::Status CheckInput(const Port& port, const TensorInfo& tensor) {
  if (tensor.dtype != port.dtype)
    return InvalidArgument("the input ", Quote(port.name), " is ", NameOf(tensor.dtype),
                           ", but the model takes ", NameOf(port.dtype));
  if (!port.shape) return absl::OkStatus();
  const auto allows = [](const Dimension& dimension, int64_t size) {
    return dimension.size < 0 || dimension.size == size;
  };
  if (!std::ranges::equal(*port.shape, tensor.shape, allows)) {
    return InvalidArgument("the input ", Quote(port.name), " is ", FormatDims(tensor.shape),
                           ", but the model takes ", FormatShape(*port.shape));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ModelPorts::CheckInputs(const Context& context, const RunValues& given) const {
  for (const auto& [name, value] : given) {
    TESSERA_RETURN_IF_ERROR(FindName("input", name, input_order).status());
    if (value.device.has_value() && value.device->context().get() != context.get())
      return InvalidArgument("the input ", Quote(name), " belongs to another context");
  }
  for (const Port& port : inputs) {
    if (!given.contains(port.name))
      return InvalidArgument("the input ", Quote(port.name), " is missing");
    TESSERA_RETURN_IF_ERROR(CheckInput(port, given.at(port.name).info()));
  }
  for (const Port& port : optional_inputs) {
    if (given.contains(port.name))
      TESSERA_RETURN_IF_ERROR(CheckInput(port, given.at(port.name).info()));
  }
  return absl::OkStatus();
}

absl::Status ModelPorts::CheckOutputs(const Context& context, const Tensors& given) const {
  if (given.empty()) return absl::OkStatus();
  std::vector<std::string> names;
  std::ranges::transform(outputs, std::back_inserter(names), &Port::name);
  for (auto output = given.begin(); output != given.end(); ++output) {
    const auto& [name, tensor] = *output;
    const auto refuse = [&](const auto&... why) {
      return InvalidArgument("the tensor for the output ", Quote(output->first), why...);
    };
    TESSERA_RETURN_IF_ERROR(FindName("output", name, names).status());
    if (tensor.context().get() != context.get()) return refuse(" belongs to another context");
    if (!RuntimeInternals::Allows(tensor, Access::kWrite)) return refuse(" is read-only");
    if (tensor.info().overlaps_itself()) return refuse(" has elements that overlap");
    for (auto other = given.begin(); other != output; ++other) {
      if (Overlap(other->second, tensor)) return refuse(" overlaps that for ", Quote(other->first));
    }
  }
  return absl::OkStatus();
}

}  // namespace tessera::graph
