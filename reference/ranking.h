// The order of numbers in which NaN is the greatest, and equal ones keep their places.

#ifndef TESSERA_REFERENCE_RANKING_H_
#define TESSERA_REFERENCE_RANKING_H_

#include <cstdint>

#include "reference/approximate.h"

namespace tessera::reference {

// The positions of the first `count`, from the greatest down or from the least up.
Indices Ranked(const Numbers& x, int64_t count, bool least = false);

}  // namespace tessera::reference

#endif  // TESSERA_REFERENCE_RANKING_H_
