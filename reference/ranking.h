// A stable sort order, in which NaN is the greatest number.

#ifndef TESSERA_REFERENCE_RANKING_H_
#define TESSERA_REFERENCE_RANKING_H_

#include <cstdint>

#include "reference/approximate.h"

namespace tessera::reference {

// The positions of the first `count`, from the greatest down or from the least up.
Indices ArgSort(const Numbers& x, int64_t count, bool least = false);

}  // namespace tessera::reference

#endif  // TESSERA_REFERENCE_RANKING_H_
