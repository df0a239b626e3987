// Loops over the output elements that a Request names. The harness often asks for only a sample of
// a large output, so a reference cannot simply fill all of it. These loops group the requested
// elements that share work, such as those in one row of a softmax, so that it is done once.

#ifndef TESSERA_REFERENCE_GROUPING_H_
#define TESSERA_REFERENCE_GROUPING_H_

#include <cstdint>
#include <functional>

#include "core/tensor_info.h"
#include "reference/approximate.h"
#include "reference/coordinates.h"
#include "reference/request.h"

namespace tessera::reference {

// Each Compute function returns the results in the order of the request's indices. This one calls
// `result` for each index.
Approximate ComputeByElement(const Request& request,
                             const std::function<Approximate(int64_t index)>& result);
// Groups the indices by `key`, and calls `results` once for each group, in ascending order of keys.
// That returns a number for each index, or one number for all.
Approximate ComputeByKey(
    const Request& request, const std::function<int64_t(int64_t index)>& key,
    const std::function<Approximate(int64_t key, const Indices& wanted)>& results);

// A shape tiled into the groups of elements that a reduction or a norm combines. Reducing [8, 64]
// over axis 1 has 8 groups, with the extents [1, 64].
struct ReductionGroups {
  static ReductionGroups OverAxes(const Dims& shape, const Dims& axes);

  // The shape that has one element for each group.
  Dims ReducedShape() const;

  Dims shape;
  Dims extents;
};

// Calls `results` once for each group that a requested element depends on. `output` is the output's
// shape, in the rank of `groups`. An output element depends on the group that covers its
// coordinates.
Approximate ComputeByGroup(
    const Request& request, const ReductionGroups& groups, const Dims& output,
    const std::function<Approximate(const StridedBox& group, const Indices& wanted)>& results);

}  // namespace tessera::reference

#endif  // TESSERA_REFERENCE_GROUPING_H_
