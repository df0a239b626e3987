#include "conformance/inputs/elementwise_fills.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>
#include <numbers>
#include <string>

#include "core/ops/conversion.h"
#include "core/ops/elementwise.h"
#include "core/ops/expression.h"

namespace tessera::conformance {
namespace {

using Limits = std::numeric_limits<float>;

double EitherSign(double x, Random& random) { return random.Next() % 2 == 0 ? x : -x; }

// With any number of bits up to `bits`, of which the reference's doubles hold 53.
double SomeInteger(DataType type, int bits, Random& random) {
  const double size =
      std::floor(std::ldexp(random.Real(0, 1), static_cast<int>(random.Between(1, bits))));
  return IsSigned(type) ? EitherSign(size, random) : size;
}

int ValueBits(DataType type) { return 8 * SizeOf(type) - (IsSigned(type) ? 1 : 0); }

double SpecialFloat(Random& random) {
  constexpr double kValues[] = {0,
                                Limits::denorm_min(),
                                Limits::min() / 2,
                                Limits::min(),
                                0x1p-25,
                                0x1p-24,
                                0x1p-14,
                                0.5,
                                1 - 0x1p-24,
                                1,
                                1 + 0x1p-23,
                                1.5,
                                std::numbers::pi / 2,
                                2,
                                2.5,
                                3,
                                std::numbers::pi,
                                88.7,
                                104,
                                127.5,
                                256,
                                65504,
                                65520,
                                0x1p23 - 0.5,
                                0x1p31,
                                0x1p32,
                                0x1p63,
                                Limits::max(),
                                Limits::infinity(),
                                Limits::quiet_NaN()};
  return EitherSign(kValues[random.Next() % std::size(kValues)], random);
}

double SpecialInteger(DataType type, Random& random) {
  const double bits = 8 * SizeOf(type);
  // The greatest s64 that a double holds.
  const double most = std::min(static_cast<double>(MaxOf(type)), 0x1p63 - 1024);
  const auto least = static_cast<double>(MinOf(type));
  // A loop over an operand's bits can lose the last one.
  const double top_bit = std::ldexp(1.0, ValueBits(type) - 1);
  const double values[] = {least, least + 1, -1, 0, 1, 2, bits - 1, bits, top_bit, most - 1, most};
  return values[random.Next() % std::size(values)];
}

// A float within one step of where quantizing it is a tie.
double NearTie(const Quantization& dst, Random& random) {
  const float scale = dst.scales[random.Next() % dst.scales.size()];
  const float tie = (static_cast<float>(random.Between(-128, 127)) + 0.5f) * scale;
  return std::nextafter(tie, tie * static_cast<float>(random.Between(0, 2)));
}

// An f64 at or beside a tie between two f32s: of any size, or of one that integers have.
double NearF32Tie(Random& random) {
  const double tie = static_cast<double>(random.Between(1 << 23, (1 << 24) - 1)) + 0.5;
  const double near = std::nextafter(tie, tie * static_cast<double>(random.Between(0, 2)));
  const int64_t exponent =
      random.Next() % 2 == 0 ? random.Between(-152, 129) : random.Between(-1, 64);
  return EitherSign(std::ldexp(near, static_cast<int>(exponent) - 23), random);
}

// Over `tensor`'s random bits, of which it keeps a share.
void MixInSpecialValues(const Problem& problem, HostTensor& tensor, Random& random) {
  const DataType type = tensor.dtype();
  const bool quantizes = problem.op().As<Quantize>() != nullptr;
  for (int64_t i = 0; i < tensor.elements(); ++i) {
    const uint64_t kind = random.Next() % 3;
    if (!IsFloat(type)) {
      tensor.Set(
          i, kind == 0 ? SpecialInteger(type, random) : SomeInteger(type, ValueBits(type), random));
    } else if (kind == 0) {
      tensor.Set(i, SpecialFloat(random));
    } else if (kind == 1 && type == DataType::kF64) {
      tensor.Set(i, NearF32Tie(random));
    } else if (kind == 1) {
      tensor.Set(i, quantizes ? NearTie(problem.tensor(kOutput).quantization, random)
                              : EitherSign(std::exp2(16 * random.Real(0, 1) - 8), random));
    }
  }
}

// Where the tensors are large enough, the inputs count like the digits of one number, and so run
// through every combination of values. `place` is this input's digit.
void DrawExtremes(const Problem& problem, int place, HostTensor& tensor, Random& random) {
  const int size = SizeOf(tensor.dtype());
  const bool counts = size * (place + 1) <= 2 && tensor.elements() >> (8 * size * (place + 1)) > 0;
  for (int64_t i = 0; i < tensor.elements(); ++i) {
    const uint64_t bits = counts ? i >> (8 * size * place) : random.Next();
    std::memcpy(&tensor.bytes()[i * size], &bits, size);
  }
  if (!counts) MixInSpecialValues(problem, tensor, random);
}

bool IsQuantized(const Operator& op) {
  const auto* unary = op.As<Unary>();
  const auto* binary = op.As<Binary>();
  return (unary != nullptr && unary->quantized) || (binary != nullptr && binary->quantized) ||
         IsAnyOf<Quantize, Dequantize>(op);
}

bool MayDivideBy(const Problem& problem, const std::string& slot) {
  if (const auto* binary = problem.op().As<Binary>())
    return slot == "b" && binary->DividesIntegers(problem.tensor("a").dtype);
  const auto* expression = problem.op().As<Expression>();
  return expression != nullptr && std::ranges::any_of(expression->Parse(problem.tensors()).value(),
                                                      &Expression::Step::DividesIntegers);
}

double OrdinaryValue(const Problem& problem, const std::string& slot, Random& random) {
  const Operator& op = problem.op();
  const TensorInfo& info = problem.tensor(slot);
  // So few values that some are equal.
  if (op.As<Relation>() != nullptr)
    return info.quantization.zero_point + 2.0 * static_cast<double>(random.Between(-1, 2));
  if (op.As<TypeCast>() != nullptr && random.Next() % 4 == 0) return 0;
  if (op.As<Classify>() != nullptr && random.Next() % 4 != 0) {
    return EitherSign(random.Next() % 3 == 0 ? Limits::quiet_NaN() : Limits::infinity(), random);
  }
  if (IsFloat(info.dtype)) {
    const Magnitudes range = Magnitudes::Of(op);
    const double size = std::lerp(range.least, range.most, random.Real(0, 1));
    return range.positive && slot != "b" ? size : EitherSign(size, random);
  }
  const auto* binary = op.As<Binary>();
  const bool shifts = binary != nullptr && binary->function >= Binary::Function::kShiftLeft;
  if (shifts && slot == "b") return static_cast<double>(random.Between(0, 4 * SizeOf(info.dtype)));
  // High powers of even numbers wrap to 0.
  const bool powers =
      binary != nullptr && binary->function == Binary::Function::kPower && !binary->quantized;
  if (powers && slot == "b") return static_cast<double>(random.Between(0, 7));
  if (IsQuantized(op) && SizeOf(info.dtype) <= 2) {
    return static_cast<double>(random.Between(MinOf(info.dtype), MaxOf(info.dtype)));
  }
  const int bits = problem.tensor(kOutput).dtype == DataType::kF16 ? 15 : 53;
  const double value = SomeInteger(info.dtype, std::min(ValueBits(info.dtype), bits), random);
  // The extreme values divide by zero, and these must not.
  return value == 0 && MayDivideBy(problem, slot) ? 1 : value;
}

// `draw` gets the slot and its place among the inputs. Bools are simply random.
Fill ForEachInput(const Problem& problem, const std::string& name,
                  const std::function<Fill::Draw(const std::string&, int)>& draw) {
  Fill fill{.name = name};
  int place = 0;
  for (const std::string& slot : problem.inputs()) {
    const Fill::Draw any = [](HostTensor& tensor, Random& random) { FillRandom(tensor, random); };
    const bool is_bool = problem.tensor(slot).dtype == DataType::kBool;
    fill.inputs[slot] = is_bool ? any : draw(slot, place++);
  }
  return fill;
}

}  // namespace

Magnitudes Magnitudes::Of(const Operator& op) {
  if (const auto* binary = op.As<Binary>())
    return {.positive = binary->function == Binary::Function::kPower};
  using enum Unary::Function;
  switch (const auto* unary = op.As<Unary>(); unary == nullptr ? kIdentity : unary->function) {
    case kSqrt:
    case kRsqrt:
    case kLog:
      return {.positive = true};
    case kAsin:
    case kAcos:
    case kAtanh:
      return {0.01, 0.99};
    case kAcosh:
      return {1, 8, true};
    default:
      return {};
  }
}

Fill ExtremeValues(const Problem& problem, const Formula& formula) {
  Fill fill = ForEachInput(problem, "extreme values", [&](const std::string&, int place) {
    return [problem, place, flush = !formula.subnormals](HostTensor& tensor, Random& random) {
      DrawExtremes(problem, place, tensor, random);
      for (int64_t i = 0; flush && i < tensor.elements(); ++i) {
        if (std::abs(tensor.Get(i)) < Limits::min()) tensor.Set(i, 0);
      }
    };
  });
  fill.extreme = true;
  return fill;
}

Fill OrdinaryValues(const Problem& problem) {
  return ForEachInput(problem, "random data", [&](const std::string& slot, int) {
    return [problem, slot](HostTensor& tensor, Random& random) {
      HostTensor palette(tensor.dtype(), {kPaletteSize});
      for (int i = 0; i < kPaletteSize; ++i) palette.Set(i, OrdinaryValue(problem, slot, random));
      FillFrom(tensor, palette, random);
    };
  });
}

}  // namespace tessera::conformance
