// The elementwise functions of the host evaluator, on scalars.

#ifndef TESSERA_GRAPH_IR_EVAL_HOST_SCALARS_H_
#define TESSERA_GRAPH_IR_EVAL_HOST_SCALARS_H_

#include <cstdint>
#include <optional>
#include <variant>

#include "core/host_tensor.h"
#include "core/ops/elementwise.h"

namespace tessera::graph::host {

// An element of an integer or bool tensor, or of a float tensor. The operands of a function or a
// comparison must be of one kind, but for a float's power.
using Scalar = std::variant<int64_t, double>;

Scalar Load(const HostTensor& tensor, int64_t index);
// Converts as "cast" does.
void Store(HostTensor& tensor, int64_t index, Scalar value);
double RealOf(Scalar value);

// These return nothing for a function that the host lacks, and for an integer division by zero.
std::optional<Scalar> Apply(const Unary& op, Scalar x);
std::optional<Scalar> Apply(Binary::Function function, Scalar a, Scalar b);
bool Holds(Relation::Function relation, Scalar a, Scalar b);

}  // namespace tessera::graph::host

#endif  // TESSERA_GRAPH_IR_EVAL_HOST_SCALARS_H_
