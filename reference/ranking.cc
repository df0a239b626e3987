#include "reference/ranking.h"

#include <algorithm>
#include <cmath>

#include "reference/coordinates.h"

namespace tessera::reference {

Indices ArgSort(const Numbers& x, int64_t count, bool least) {
  const auto above = [&](int64_t a, int64_t b) { return !std::isnan(x[b]) && !(x[a] <= x[b]); };
  Indices order = Consecutive(0, x.size());
  std::partial_sort(order.data(), order.data() + count, order.data() + order.size(),
                    [&](int64_t a, int64_t b) {
                      return above(a, b) == above(b, a) ? a < b : above(a, b) != least;
                    });
  return order.head(count);
}

}  // namespace tessera::reference
