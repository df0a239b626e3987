#include "cl/kernels/long_sum.h"

#include <limits>

namespace tessera {

using writer::KernelWriter;
using writer::Tile;
using enum DataType;

void FlushPartialSum(KernelWriter& w, const Tile& part, const Tile& total) {
  if (!IsFloat(part.dtype())) {
    total += Cast(Signed(part), kS64);
    return part.Assign(0);
  }
  const Tile next = w.Let("next_total", total + part);
  // The residual of an infinite total would be NaN.
  part.Assign(
      Select(Abs(next) <= double{std::numeric_limits<float>::max()}, part - (next - total), 0.0));
  total.Assign(next);
}

LongSum::LongSum(KernelWriter& w, const Tile& zeros, bool is_long)
    : w_(&w), part_(w.Var("sum", zeros)) {
  if (!is_long) return;
  total_ = w.Var("long_sum", Tile::Constant(IsFloat(zeros.dtype()) ? kF32 : kS64, 0, zeros.rows(),
                                            zeros.columns()));
  pending_ = w.Var("pending_terms", 0);
}

void LongSum::Count(int64_t terms) const {
  if (!total_) return;
  pending_ += terms;
  w_->If(pending_ >= kBlock, [&] {
    FlushPartialSum(*w_, part_, *total_);
    pending_.Assign(0);
  });
}

Tile LongSum::Total() const {
  return total_ ? w_->Let("whole_sum", *total_ + Cast(Signed(part_), total_->dtype())) : part_;
}

Tile Signed(const Tile& sum) { return sum.dtype() == kU32 ? Cast(sum, kS32) : sum; }

}  // namespace tessera
