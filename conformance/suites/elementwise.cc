// Every function is run on every value of a narrow type. The default tier gives each function f32
// and one other type, and the full tier all types. Shapes and strides are tested separately, as all
// functions share a kernel.

#include "core/ops/elementwise.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "conformance/inputs/elementwise_fills.h"
#include "conformance/suites/families.h"
#include "core/ops/conversion.h"

namespace tessera::conformance {
namespace {

using absl::StrCat;
using enum DataType;
using Words = std::vector<std::string>;

// All values of 16 bits, or all pairs of 8.
constexpr char kEvery[] = "65536";

const Words& IntegerTypes() {
  static const Words kTypes = {"s32", "u8", "s16", "s64", "s8", "u32", "u16"};
  return kTypes;
}

// One of `all`, by turns, or in the full tier each.
Words Some(const SuiteBuilder& suite, const Words& all, size_t turn) {
  return suite.full() ? all : Words{all[turn % all.size()]};
}

Words FloatTypes(const SuiteBuilder& suite, size_t turn) {
  if (suite.full() || turn % 16 == 2) return {"f32", "f16", "bf16"};
  return turn % 2 == 0 ? Words{"f32", "f16"} : Words{"f32"};
}

// In the default tier, for the functions that get no f16.
Words QuantizedTypes(const SuiteBuilder& suite, const Words& all, size_t turn) {
  return suite.full() || turn % 2 == 1 ? Some(suite, all, turn) : Words();
}

// The slot's integers then stand for about this range.
std::string Spanning(const std::string& slot, const std::string& type, const Magnitudes& range) {
  const DataType dtype = ParseDataType(type).value();
  const auto steps = static_cast<double>(MaxOf(dtype) - MinOf(dtype));
  const int64_t middle = type == "s16" ? 0 : MinOf(dtype) + 125;
  return StrCat(" ", slot, "_dtype=", type, " ", slot,
                "_scale=", range.most / steps * (range.positive ? 1 : 2), " ", slot,
                "_zero_point=", range.positive ? MinOf(dtype) : middle);
}

std::string Parameters(Unary::Function function) {
  using enum Unary::Function;
  switch (function) {
    case kLinear:
      return " alpha=-1.3 beta=0.7";
    case kHardSigmoid:
      return " alpha=0.2 beta=0.5";
    case kClamp:
      return " alpha=-1.5 beta=2.1";
    case kSelu:
      return " alpha=1.6732632 beta=1.050701";
    case kShrink:
      return " alpha=0.5 beta=0.3";
    case kCelu:
    case kThresholdedRelu:
      return " alpha=1.25";
    case kElu:
    case kLeakyRelu:
      return " alpha=0.3";
    default:
      return "";
  }
}

// `line` lacks only its type. 64 bits cannot saturate.
void AddOnIntegers(SuiteBuilder& suite, const std::string& line, const Words& types,
                   bool saturates) {
  for (const std::string& type : types) {
    suite.Add(StrCat(line, " dtype=", type));
    if (saturates && type != "s64") suite.Add(StrCat(line, " dtype=", type, " saturate=1"));
  }
}

void AddShapes(SuiteBuilder& suite) {
  const Words shapes = {"a=1x10x1 b=1x10x3",
                        "a=1x10x1 b=3",
                        "a=5x24 b=scalar",
                        "a=scalar b=scalar",
                        "a=0x3 b=3",
                        "a=2x3x2x3x2x8 b=3x1x3x1x8",
                        "a=1031 b=1031",
                        "a=3x1032 b=1032",
                        "a=300x8 b=300x1",
                        "a=4x6x8 b=4x6x8 a_strides=1,32,4 dst_strides=48,1,6",
                        "a=7x16 b=7x16 b_strides=0,1"};
  size_t turn = 0;
  for (const std::string& shape : shapes) {
    for (const std::string& type : Some(suite, {"f32", "f16", "s8"}, turn++)) {
      suite.Add(StrCat("binary function=subtract dtype=", type, " ", shape));
    }
  }
  for (const Placement placement : {Placement::kAligned, Placement::kUnaligned,
                                    Placement::kScattered, Placement::kColumnMajor}) {
    for (const std::string& width : Some(suite, {"16", "4", "1", "2", "8"}, turn++)) {
      for (const int columns : {1, 15, 17, 131, 1029}) {
        suite.Add(StrCat("binary function=subtract dtype=f16 a=2x3x", columns, " b=3x", columns,
                         " variant=elementwise:width=", width),
                  {placement});
      }
    }
  }
  // These have broken other libraries.
  for (const char* b : {"1x10x3", "3"})
    suite.Add(StrCat("binary function=multiply a=1x10x1 b=", b));
  // So large that the reference samples.
  suite.Add("binary function=multiply a=70000x8 b=8");
  if (!suite.full()) return;
  suite.Add("binary function=add dtype=u8 a=2100000x1032 b=1032");
  suite.Add("binary function=add dtype=u8 a=40000x1x1 b=30000x2");
}

}  // namespace

void AddCases(const Unary& /*op*/, SuiteBuilder& suite) {
  using enum Unary::Function;
  const Words names = Unary::FunctionNames();
  for (size_t i = 0; i < names.size(); ++i) {
    const Unary op{static_cast<Unary::Function>(i)};
    const std::string line =
        StrCat("unary src=", kEvery, " function=", names[i], Parameters(op.function));
    if (op.function <= kNot) {
      // Some functions of unsigned numbers are nearly constant.
      const bool any_sign = op.function == kSquare || op.function == kNot;
      const Words types = any_sign ? IntegerTypes() : Words{"s64", "s8", "s32", "s16"};
      AddOnIntegers(suite, line, Some(suite, types, i), op.function != kNot);
    }
    if (op.function == kNot) {
      for (const char* type : {"bool", "u8", "u32"}) suite.Add(StrCat(line, " dtype=", type));
      continue;
    }
    for (const std::string& type : FloatTypes(suite, i)) suite.Add(StrCat(line, " dtype=", type));
    for (const std::string& type : QuantizedTypes(suite, {"u8", "s8", "s16", "s8", "u8"}, i)) {
      suite.Add(StrCat(line, " quantized=1", Spanning("src", type, Magnitudes::Of(op)),
                       Spanning("dst", type, {.most = 4.3})));
    }
  }
  suite.Add("unary function=square dtype=u16 src=scalar");
  suite.Add(StrCat("unary dtype=f32 dst_dtype=f16 src=", kEvery));
  // With their defaults, and on the programs above.
  for (const char* name : {"hard_sigmoid", "elu", "selu", "celu", "shrink", "leaky_relu"})
    suite.Add(StrCat("unary src=", kEvery, " function=", name));
}

void AddCases(const Binary& /*op*/, SuiteBuilder& suite) {
  using enum Binary::Function;
  const Words names = Binary::FunctionNames();
  const Words narrow = {"u8", "s8", "s16"};
  for (size_t i = 0; i < names.size(); ++i) {
    const Binary op{static_cast<Binary::Function>(i)};
    const std::string line = StrCat("binary a=", kEvery, " b=", kEvery, " function=", names[i]);
    AddOnIntegers(suite, line, Some(suite, IntegerTypes(), i + 4), op.function < kPower);
    if (op.function == kPower && !suite.full())
      AddOnIntegers(suite, line, {"s8", "s64"}, /*saturates=*/false);
    if (op.function >= kAnd && op.function <= kXor) suite.Add(line + " dtype=bool");
    if (op.function > kPower) continue;
    for (const std::string& type : FloatTypes(suite, i)) suite.Add(StrCat(line, " dtype=", type));
    for (const std::string& type : QuantizedTypes(suite, narrow, i)) {
      suite.Add(StrCat(line, " quantized=1", Spanning("a", type, Magnitudes::Of(op)),
                       Spanning("b", type == "s8" ? "u8" : type, {.most = 2.7}),
                       Spanning("dst", type, {.most = 8.1})));
    }
  }
  for (const std::string& type : Some(suite, IntegerTypes(), 3))
    suite.Add(StrCat("binary function=power a=", kEvery, " b=", kEvery, " b_dtype=", type));
  // No lane past a row's end may count as a division by zero.
  suite.Add("binary function=divide dtype=s32 a=5x7 b=7");
  if (suite.full()) suite.Add("binary quantized=1 dtype=u8 a=999 b=999 a_scale=0.3 b_scale=0.07");
  AddShapes(suite);
}

void AddCases(const Relation& /*op*/, SuiteBuilder& suite) {
  const Words names = Relation::FunctionNames();
  const auto line = [&](size_t i) {
    return StrCat("compare a=", kEvery, " b=", kEvery, " function=", names[i % names.size()]);
  };
  for (size_t i = 0; i < IntegerTypes().size(); ++i) {
    for (const std::string& type : Some(suite, IntegerTypes(), i))
      suite.Add(StrCat(line(i), " dtype=", type));
    // Even turns meet each float type, and both an equality and an order.
    if (!suite.full() && i % 2 == 1) continue;
    for (const std::string& type : Some(suite, {"f32", "f16", "bf16"}, i))
      suite.Add(StrCat(line(i), " dtype=", type));
  }
  for (const size_t i : {0, 1}) suite.Add(line(i) + " dtype=bool");
  for (const size_t i : {0, 3}) {
    suite.Add(line(i) +
              " quantized=1 dtype=u8 b_dtype=s8 a_scale=0.3 a_zero_point=100 b_scale=0.6");
  }
  suite.Add("compare function=less a=5x1 b=37");
}

void AddCases(const Classify& /*op*/, SuiteBuilder& suite) {
  size_t turn = 0;
  for (const char* kinds :
       {"nan=1", "positive_infinity=1", "negative_infinity=1",
        "positive_infinity=1 negative_infinity=1", "nan=1 negative_infinity=1"}) {
    for (const std::string& type : Some(suite, {"f32", "f16", "bf16"}, turn++)) {
      suite.Add(StrCat("classify src=", kEvery, " dtype=", type, " ", kinds));
    }
  }
}

void AddCases(const Where& /*op*/, SuiteBuilder& suite) {
  for (const DataType type : Where::signature().dtypes) {
    suite.Add(StrCat("where a=9x64 b=64 condition=9x64 dtype=", NameOf(type)));
  }
  suite.Add("where a=scalar b=2x1x33 condition=7x1");
  suite.Add("where dtype=s8 a=3x35 b=3x35 condition=3x35", {Placement::kUnaligned});
}

void AddCases(const ComplexMultiply& /*op*/, SuiteBuilder& suite) {
  for (const char* shapes : {"a=5x64x2 b=64x2", "a=515x2 b=515x2", "a=2 b=2", "a=9x1x2 b=7x2"}) {
    for (const std::string& type : Some(suite, {"f32", "f16"}, std::string(shapes).size())) {
      suite.Add(StrCat("complex_multiply dtype=", type, " ", shapes));
    }
  }
  suite.Add("complex_multiply dtype=f16 a=33x2 b=33x2", {Placement::kColumnMajor});
  suite.Add("complex_multiply a=33x2 b=33x2", {Placement::kScattered});
}

void AddCases(const TypeCast& /*op*/, SuiteBuilder& suite) {
  const std::vector<DataType>& types = TypeCast::signature().dtypes;
  for (size_t from = 0; from < types.size(); ++from) {
    for (size_t to = 0; to < types.size(); ++to) {
      const size_t distance = (to + types.size() - from) % types.size();
      if (!suite.full() && distance != 5 && (distance != 1 || from % 2 == 1)) continue;
      const std::string line = StrCat("cast src=", kEvery, " dtype=", NameOf(types[from]),
                                      " dst_dtype=", NameOf(types[to]));
      suite.Add(line);
      if (IsInteger(types[from]) && IsInteger(types[to])) suite.Add(line + " saturate=1");
    }
  }
}

void AddCases(const Quantize& /*op*/, SuiteBuilder& suite) {
  size_t turn = 0;
  for (const std::string to : {"s8", "u8", "s16", "u16"}) {
    for (const std::string& from : Some(suite, {"f32", "f16", "f32", "bf16"}, turn++)) {
      for (const double most : {3.7, 4.1, 31.875}) {
        suite.Add(StrCat("quantize src=", kEvery, " src_dtype=", from,
                         Spanning("dst", to, {.most = most})));
      }
    }
    for (const std::string& from : Some(suite, {"s16", "u8", "s8"}, turn)) {
      suite.Add(StrCat("quantize src=", kEvery, Spanning("src", from, {}),
                       Spanning("dst", to, {.most = 8})));
    }
  }
  suite.Add("quantize src=3x4096 axis=0 dst_scale=0.03,0.5,0.11");
  suite.Add("quantize src=700x4 axis=-1 dst_scale=0.03,0.5,0.11,0.07");
  suite.Add("quantize src=2x3x50 src_dtype=s32 src_scale=1e-6,2e-3,0.5 dst_scale=0.9");
}

void AddCases(const Dequantize& /*op*/, SuiteBuilder& suite) {
  size_t turn = 0;
  for (const std::string from : {"s8", "u8", "s16", "u16"}) {
    for (const std::string& to : Some(suite, {"f32", "f16", "bf16"}, turn++)) {
      suite.Add(StrCat("dequantize src=", kEvery, " dst_dtype=", to, Spanning("src", from, {})));
    }
  }
  suite.Add("dequantize dtype=s32 src=4096 src_scale=0.003");
  suite.Add("dequantize src=2x3x5x7 src_scale=0.03,0.5,0.11");
}

}  // namespace tessera::conformance
