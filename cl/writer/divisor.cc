#include "cl/writer/divisor.h"

#include <bit>

#include "absl/strings/str_cat.h"
#include "cl/writer/builder.h"
#include "core/math.h"

namespace tessera::writer {
namespace {

using absl::StrCat;

int Log2(int power_of_two) { return std::countr_zero(static_cast<unsigned>(power_of_two)); }

Tile NotPositive(int divisor) {
  return Tile::Error(StrCat("the divisor ", divisor, " is not positive"));
}

}  // namespace

// With s = ceil(log2 d) and m = ceil(2^(31 + s) / d), which is below 2^32, the quotient of any
// n < 2^31 is floor(n * m / 2^(31 + s)): m is too large by less than 1, so n * m / 2^(31 + s) is
// too large by less than 2^-s <= 1 / d.
Divisor::Divisor(KernelWriter& w, absl::string_view name, int64_t value)
    : w_(&w), name_(name), value_(w.IntScalar(name, value)) {
  if (value < 1 || value > INT32_MAX) {
    w.builder().Fail(StrCat("the divisor \"", name, "\" is ", value, ", outside 1 to 2^31 - 1"));
    return;
  }
  const auto shift = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(value - 1)));
  multiplier_ = w.Scalar(StrCat(name, "_inverse"), DataType::kU32,
                         CeilDiv(int64_t{1} << (31 + shift), value));
  shift_ = w.Scalar(StrCat(name, "_shift"), DataType::kU32, shift);
}

Divisor::Result Divisor::Divide(const Tile& dividend) const {
  const Tile doubled = Cast(dividend.Expect(DataType::kS32), DataType::kU32) << 1;
  const Tile quotient = w_->Let(StrCat(name_, "_quotient"),
                                Cast(MultiplyHigh(doubled, multiplier_) >> shift_, DataType::kS32));
  return {quotient, w_->Let(StrCat(name_, "_remainder"), dividend - quotient * value_)};
}

Tile Quotient(const Tile& dividend, int divisor) {
  if (divisor < 1) return NotPositive(divisor);
  const bool shifts = divisor > 1 && IsPowerOfTwo(divisor) && !dividend.AsInteger();
  return shifts ? dividend >> Log2(divisor) : dividend / divisor;
}

Tile Remainder(const Tile& dividend, int divisor) {
  if (divisor < 1) return NotPositive(divisor);
  const bool masks = divisor > 1 && IsPowerOfTwo(divisor) && !dividend.AsInteger();
  return masks ? dividend & (divisor - 1) : dividend % divisor;
}

}  // namespace tessera::writer
