// Patterns for a statistic of each row, such as its mean. Exporters reduce with the axes kept, or
// drop them and put them back with a reshape, and JAX writes a mean as a scaled sum.

#ifndef TESSERA_GRAPH_PASSES_RECOGNIZE_STATISTICS_H_
#define TESSERA_GRAPH_PASSES_RECOGNIZE_STATISTICS_H_

#include <optional>
#include <string>

#include "core/ops/reduction.h"
#include "graph/passes/pattern.h"

namespace tessera::graph::pattern {

// These two bind the reduction to `name`. A match counts only if AxesOf accepts it.
Pattern Reduced(const std::string& name, Reduce::Function function, const Pattern& src);
Pattern Mean(const std::string& name, const Pattern& src);
// The statistic, perhaps reshaped, as it is combined with the rows. It is bound to `name`.
Pattern PerRow(const std::string& name, const Pattern& statistic);

// The axes of the reduction called `name`, ascending and not negative. There are none unless the
// value `per_row` lines up with the rows, and a scaled sum is a mean.
std::optional<Dims> AxesOf(const Match& match, const std::string& name, const std::string& per_row);

}  // namespace tessera::graph::pattern

#endif  // TESSERA_GRAPH_PASSES_RECOGNIZE_STATISTICS_H_
