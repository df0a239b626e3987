// The elementwise functions of the host evaluator, on single numbers.

#ifndef TESSERA_GRAPH_IR_HOST_NUMBERS_H_
#define TESSERA_GRAPH_IR_HOST_NUMBERS_H_

#include <cstdint>
#include <optional>
#include <variant>

#include "core/host_tensor.h"
#include "core/ops/elementwise.h"

namespace tessera::graph::host {

// An element of an integer or bool tensor, or of a float tensor. The operands of a function or a
// comparison must be of one kind, but for a float's power.
using Number = std::variant<int64_t, double>;

Number Load(const HostTensor& tensor, int64_t index);
// Converts as "cast" does.
void Store(HostTensor& tensor, int64_t index, Number value);
double RealOf(Number value);

// Nothing for a function that the host lacks, or for an integer division by zero.
std::optional<Number> Apply(const Unary& op, Number x);
std::optional<Number> Apply(Binary::Function function, Number a, Number b);
bool Holds(Relation::Function relation, Number a, Number b);

}  // namespace tessera::graph::host

#endif  // TESSERA_GRAPH_IR_HOST_NUMBERS_H_
