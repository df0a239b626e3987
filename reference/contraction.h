// The reference's matrix product, which also serves convolutions and FFTs. It computes only the
// chosen elements.
//
// Neither matrix is ever stored whole. Each is a function that writes one row or column in f64, and
// is called only for those in use. Sums of 8-bit products are exact, as they stay below 2^53.

#ifndef TESSERA_REFERENCE_CONTRACTION_H_
#define TESSERA_REFERENCE_CONTRACTION_H_

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "core/ops/activation.h"
#include "reference/reference.h"

namespace tessera::reference {

struct Contraction {
  // Writes the k values of one row or column.
  using Load = std::function<void(int64_t id, std::span<double> values)>;

  int64_t k = 0;
  Load row;
  Load column;
};

struct RowAndColumn {
  int64_t row = 0;
  int64_t column = 0;
};

// A sum, with the sums of its terms' absolute values and squares.
struct Sum {
  void Scale(double factor);
  void Add(double term);
  Element Activated(const Activation& activation) const;

  double total = 0;
  double magnitude = 0;
  double squares = 0;
};

std::vector<Sum> Contract(const Contraction& contraction, std::span<const RowAndColumn> points);

}  // namespace tessera::reference

#endif  // TESSERA_REFERENCE_CONTRACTION_H_
