#include "cl/ops/indexing/exact_sum.h"

#include <cmath>
#include <limits>
#include <vector>

#include "cl/writer/divisor.h"
#include "core/math.h"

namespace tessera {
namespace {

constexpr double kInfinite = std::numeric_limits<double>::infinity();

}  // namespace

using writer::KernelWriter;
using writer::Tile;
using enum DataType;

ExactSum::ExactSum(DataType type, int64_t terms) : digit_bits_(terms < 1 << 21 ? 41 : 31) {
  const bool one_digit = type == kF16 && digit_bits_ == 41;
  // With 41 bits, all numbers from 2^-11 to 2^7 then lie within one digit.
  lowest_ = one_digit ? -24 : -157;
  digits_ = one_digit ? 1 : static_cast<int>(CeilDiv(128 - lowest_, digit_bits_));
}

ExactSum::Parts ExactSum::Split(KernelWriter& w, const Tile& term) const {
  if (digits_ == 1) return {0, w.Let("low", Cast(term * std::ldexp(1.0, -lowest_), kS64)), 0};
  const Tile bits = w.Let("bits", Reinterpret(term, kS32));
  const Tile exponent = w.Let("exponent", (bits >> 23) & 0xff);
  const Tile mantissa =
      w.Let("mantissa", Cast((bits & 0x7fffff) | Select(exponent > 0, 0x800000, 0), kU64));
  const Tile place = w.Let("place", Max(exponent, 1) + (-150 - lowest_));
  const Tile shifted =
      w.Let("shifted", mantissa << Cast(writer::Remainder(place, digit_bits_), kU64));
  const auto with_sign = [&](const char* name, const Tile& magnitude) {
    const Tile amount = w.Let("magnitude", Cast(magnitude, kS64));
    return w.Let(name, Select(bits < 0, -amount, amount));
  };
  return {w.Let("digit", writer::Quotient(place, digit_bits_)),
          with_sign("low", shifted & ((int64_t{1} << digit_bits_) - 1)),
          with_sign("high", shifted >> digit_bits_)};
}

void ExactSum::Add(KernelWriter& w, const Tile& term,
                   const std::function<void(const Tile&, const Tile&)>& add) const {
  w.If(
      Abs(term) < kInfinite,
      [&] {
        const Parts parts = Split(w, term);
        w.If(parts.low != 0, [&] { add(parts.digit, parts.low); });
        if (digits_ > 1) w.If(parts.high != 0, [&] { add(parts.digit + 1, parts.high); });
      },
      // The low half counts positive infinities and the high half negative ones. NaN is both.
      [&] { add(digits_, Cast(!(term < 0.0), kS64) | Cast(!(term > 0.0), kS64) << 32); });
}

Tile ExactSum::Total(KernelWriter& w, const Tile& first, const Tile& words) const {
  const Tile total = w.Var("total", first);
  Tile any = words.Column(0);
  for (int i = 1; i < digits_; ++i) any = any | words.Column(i);
  w.If(any != 0 && Abs(first) < kInfinite, [&] {
    const Parts parts = Split(w, first);
    if (digits_ == 1)
      return total.Assign(Cast(words.Column(0) + parts.low, kF32) * std::ldexp(1.0, lowest_));
    // After the carries, only the last has a sign.
    std::vector<Tile> digits;
    Tile carry = Tile::Integer(kS64, 0);
    for (int i = 0; i < digits_; ++i) {
      const Tile own =
          Select(parts.digit == i, parts.low, Select(parts.digit == i - 1, parts.high, 0));
      const Tile sum = w.Let("sum", words.Column(i) + own + carry);
      digits.push_back(w.Let("digit", sum & ((int64_t{1} << digit_bits_) - 1)));
      carry = w.Let("carry", sum >> digit_bits_);
    }
    // Half a digit at a time is shifted in, until there are 41 bits. The rest only breaks ties.
    const Tile head = w.Var("head", carry);
    const Tile exponent = w.Var("exponent", lowest_ + digits_ * digit_bits_);
    for (int i = 2 * digits_ - 1; i >= 0; --i) {
      const int low_bits = digit_bits_ / 2;
      const int bits = i % 2 == 0 ? low_bits : digit_bits_ - low_bits;
      const Tile piece = w.Let(
          "piece", i % 2 == 0 ? digits[i / 2] & ((1 << bits) - 1) : digits[i / 2] >> low_bits);
      const Tile has_room =
          w.Let("has_room", head < int64_t{1} << 41 && head > -(int64_t{1} << 41));
      const Tile scaled = Select(has_room, head, 0) * (1 << bits);
      head.Assign(Select(has_room, scaled + piece, head | Cast(piece != 0, kS64)));
      exponent -= Select(has_room, bits, 0);
    }
    const auto power = [](const Tile& e) { return Reinterpret((e + 127) << 23, kF32); };
    const Tile half = w.Let("half_exponent", exponent >> 1);
    total.Assign(Cast(head, kF32) * power(half) * power(exponent - half));
  });
  const Tile specials = words.Column(digits_);
  // A finite total that f32 cannot hold must not meet an infinity of the other sign.
  const Tile special = first + Select(Cast(specials, kU32) != 0, kInfinite, 0.0) +
                       Select(specials >> 32 != 0, -kInfinite, 0.0);
  return w.Let("result", Select(specials != 0, special, total));
}

}  // namespace tessera
