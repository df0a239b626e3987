// Tiles, operations and statements, run on the device.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "cl/writer/divisor.h"
#include "cl/writer/testing.h"

namespace tessera::writer {
namespace {

using ::testing::HasSubstr;
using enum DataType;

TEST(Tile, AnyWidthMapsOntoLegalVectors) {
  Probe p;
  for (const int width : {1, 2, 3, 4, 5, 6, 7, 8, 11, 15, 16, 19, 37}) {
    const Values values = Tabulate(2 * width, [&](int i) { return i + width; });
    const Tile x = p.Input(kF32, values, 2);
    const Tile sum = p.Var("sum", x);
    sum += x * x;
    p.Expect(sum, Tabulate(2 * width, [&](int i) { return values[i] * (values[i] + 1); }));
  }
  p.Run();
}

TEST(Tile, ConstantsKeepTheirValues) {
  Probe p;
  const Values reals = {0.1F, -3, 0x1p100, 0x1p-126, INFINITY, -INFINITY, NAN};
  p.Expect(Tile::Constant(kF32, {reals}), reals);
  p.Expect(Tile::Constant(kF32, {{1e300, -1e300}}), {INFINITY, -INFINITY});
  p.Expect(Reinterpret(Tile(-0.0), kU32), {0x1p31});
  p.Expect(Tile::Constant(kS8, {{-128, 0, 127}, {1, 2, 3}}), {-128, 0, 127, 1, 2, 3});
  p.Expect(Tile::Constant(kU16, 65535, 2, 5), Values(10, 65535));
  p.Expect(Tile::Constant(kS32, {{INT32_MIN, INT32_MAX}}), {INT32_MIN, INT32_MAX});
  p.Expect(Tile::Integer(kU32, UINT32_MAX), {UINT32_MAX});
  p.Expect(Tile::Integer(kS64, INT64_MIN), {-0x1p63});
  p.Expect(Tile::Constant(kU64, 0x1p40), {0x1p40});
  p.Expect(Tile::Constant(kBool, {{1, 0, 1}}), {1, 0, 1});
  p.Expect(p.Scalar("preset", kS8, int64_t{-7}) * 2, {-14});
  p.Run();
}

// In int the product overflows. Most compilers wrap all the same, so the text is checked too.
TEST(Tile, AProductOfU16ScalarsWraps) {
  Probe p;
  const Tile x = p.Var("x", p.Input(kU16, {65533}));
  p.Expect(x * x, {9});
  x *= x;
  p.Expect(x, {9});
  EXPECT_THAT(p.Run(), HasSubstr("x = (ushort)((uint)x * x);"));
}

TEST(Tile, ViewsReadAndWriteTheirPart) {
  Probe p;
  const Tile x = p.Input(kS32, Tabulate(15, [](int i) { return i; }), 3);
  p.Expect(x.Row(1), {5, 6, 7, 8, 9});
  p.Expect(x.Column(4), {4, 9, 14});
  p.Expect(x.At(2, 1), {11});
  p.Expect(x.Slice(1, 2, 2, 3).Transposed(), {7, 12, 8, 13, 9, 14});
  p.Expect(x.Column(0) + x.Slice(0, 1, 1, 2), {1, 2, 6, 7, 11, 12});
  p.Expect(Tile::JoinColumns({x.Column(3), x.Columns(0, 2)}), {3, 0, 1, 8, 5, 6, 13, 10, 11});

  const Tile v = p.Var("v", x);
  v.Row(0).Assign(-1);
  v.Column(4) *= 10;
  v.Slice(1, 1, 2, 2) -= x.Slice(0, 0, 2, 2).Transposed();
  p.Expect(v, {-1, -1, -1, -1, -10, 5, 6, 2, 8, 90, 10, 10, 6, 13, 140});

  const Tile square = p.Var("square", x.Columns(0, 3));
  square.Assign(square.Transposed());
  p.Expect(square, {0, 5, 10, 1, 6, 11, 2, 7, 12});
  const Tile shifted = p.Var("shifted", x.Row(1));
  shifted.Columns(1, 4).Assign(shifted.Columns(0, 4));
  p.Expect(shifted, {5, 5, 6, 7, 8});
  p.Run();
}

// A scalar truth value is 1, but a vector's select looks at the top bit of each lane.
TEST(Tile, OneLaneOfAMaskCanBeAssigned) {
  Probe p;
  const Tile x = p.Input(kS32, {1, 2, 3, 4});
  const Tile mask = p.Var("mask", x > 3);
  mask.At(0, 0).Assign(x.At(0, 1) == 2);
  mask.At(0, 1).Assign(true);
  p.Expect(Select(mask, x, 0), {1, 2, 0, 4});
  p.Run();
}

// The kernel's name is that of a built-in function, which pocl renames with a macro.
TEST(Names, NeverCollide) {
  Probe p(1, "normalize");
  const Tile x = p.Let("x", p.Input(kS32, {3}) + 1);
  const Tile again = p.Let("x", x * 2);
  const Tile pieces = p.Var("x", Tile::Constant(kS32, 5, 2, 1));
  const Tile piece = p.Var("x_v3_0", 6);
  const Tile keyword = p.Let("int4", x + 3);
  const Tile function = p.Let("min", x + 5);
  p.For("x", {.start = 2, .end = 3}, [&](const Tile& counter) {
    const Tile inner = p.Let("x", counter + x);
    p.Expect(Tile::JoinRows({x, again, pieces, piece, keyword, Min(function, 20), counter, inner,
                             p.IntScalar("x", 1)}),
             {4, 8, 5, 5, 6, 7, 9, 2, 6, 1});
  });
  p.Comment("stays text\nreturn; \\");
  p.Expect(x, {4});
  EXPECT_THAT(p.Run(), HasSubstr("const int x_v2 = x * 2;"));
}

// Five columns are a vector and a scalar, which OpenCL C treats differently.
class Operands {
 public:
  Operands(Probe& p, DataType type, Values first, Values second)
      : a(p.Input(type, first)),
        b(p.Input(type, second)),
        first_(std::move(first)),
        second_(std::move(second)) {}

  Values Of(const std::function<double(double, double)>& host) const {
    return Tabulate(std::ssize(first_), [&](int i) { return host(first_[i], second_[i]); });
  }
  Values Of(double (*host)(double)) const {
    return Of([&](double x, double /*y*/) { return host(x); });
  }

  const Tile a;
  const Tile b;

 private:
  Values first_;
  Values second_;
};

void ExpectComparisons(Probe& p, const Operands& o) {
  p.Expect(o.a < o.b, o.Of(std::less()));
  p.Expect(o.a <= o.b, o.Of(std::less_equal()));
  p.Expect(o.a > o.b, o.Of(std::greater()));
  p.Expect(o.a >= o.b, o.Of(std::greater_equal()));
  p.Expect(o.a == o.b, o.Of(std::equal_to()));
  p.Expect(o.a != o.b, o.Of(std::not_equal_to()));
  p.Expect(Select(o.a < o.b, o.b, o.a), o.Of([](double x, double y) { return x < y ? y : x; }));
  p.Expect(Min(o.a, o.b), o.Of([](double x, double y) { return std::fmin(x, y); }));
  p.Expect(Max(o.a, o.b), o.Of([](double x, double y) { return std::fmax(x, y); }));
  p.Expect(Clamp(o.a, 2, 9), o.Of([](double x) { return std::fmin(std::fmax(x, 2), 9); }));
}

void ExpectFloatOperations(Probe& p, DataType type, double epsilon) {
  const Operands o(p, type, {0.5, 2.5, 1.25, 3.5, 0.75}, {-2, 2.5, 4, -0.5, 3});
  p.Expect(-o.a + o.b * (o.a - o.b), o.Of([](double x, double y) { return y * (x - y) - x; }));
  p.Expect(MultiplyAdd(o.a, o.b, 1), o.Of([](double x, double y) { return x * y + 1; }));
  p.Expect(Abs(o.b), o.Of([](double /*x*/, double y) { return std::abs(y); }));
  p.Expect(Floor(o.a), o.Of(floor));
  p.Expect(Ceil(o.a), o.Of(ceil));
  p.Expect(RoundToEven(o.a), o.Of(rint));
  // The specification's limits for f32, in units in the last place.
  p.Expect(o.a / o.b, o.Of(std::divides()), 2.5 * epsilon);
  p.Expect(Exp(o.a), o.Of(exp), 3 * epsilon);
  p.Expect(Log(o.a), o.Of(log), 3 * epsilon);
  p.Expect(Sqrt(o.a), o.Of(sqrt), 3 * epsilon);
  p.Expect(Rsqrt(o.a), o.Of([](double x) { return 1 / sqrt(x); }), 2 * epsilon);
  p.Expect(Sin(o.a), o.Of(sin), 4 * epsilon);
  p.Expect(Cos(o.a), o.Of(cos), 4 * epsilon);
  p.Expect(Tanh(o.a), o.Of(tanh), 5 * epsilon);
  p.Expect(Erf(o.a), o.Of(erf), 16 * epsilon);
  p.Expect(Pow(o.a, o.b), o.Of([](double x, double y) { return pow(x, y); }), 16 * epsilon);
  ExpectComparisons(p, Operands(p, type, {1, NAN, 12, -3, 4}, {1, 2, 3, INFINITY, NAN}));
}

TEST(Operations, OnFloats) {
  Probe p;
  ExpectFloatOperations(p, kF32, 0x1p-23);
  const Tile x = p.Input(kF32, {1 + 0x1p-12});
  p.Expect(MultiplyAdd(x, x, -1), {0x1p-11 + 0x1p-24});
  p.Expect(x * x - 1, {0x1p-11});
  p.Run();
}

TEST(Operations, OnNativeHalvesOrRefused) {
  Probe p;
  ExpectFloatOperations(p, kF16, 0x1p-10);
  p.Expect(p.Input(kF16, {2048, 2050, 65504}) + 1, {2048, 2052, 65504});
  p.Expect(SaturateCast(p.Input(kF16, {-1, 2.5, 300}), kU8), {0, 2, 255});
  p.Expect(Reinterpret(p.Input(kF16, {1, -2}), kU32), {0xc0003c00});
  if (!TestContext().info().native_half) return ExpectUnimplemented(p.Finish(), "cl_khr_fp16");
  p.Run();
}

template <typename T>
void ExpectIntegerOperations(Probe& p) {
  const double sign = std::is_signed_v<T> ? -1 : 1;
  const Operands o(p, DataTypeOf<T>(), {7, sign * 100, 5, 1, sign * 120}, {2, 7, 5, 6, 3});
  const auto of = [&](int64_t (*host)(int64_t, int64_t)) {
    return o.Of([&](double x, double y) {
      return static_cast<double>(static_cast<T>(host(std::lround(x), std::lround(y))));
    });
  };
  using I = int64_t;
  p.Expect(o.a * o.b / 3, of([](I x, I y) -> I { return static_cast<T>(x * y) / 3; }));
  p.Expect((o.a + o.a + o.b) % o.b,
           of([](I x, I y) -> I { return static_cast<T>(2 * x + y) % y; }));
  p.Expect((o.a - (o.b - 1)) & 63, of([](I x, I y) { return (x - (y - 1)) & 63; }));
  p.Expect((-o.a ^ ~o.b) & (o.a | 9), of([](I x, I y) { return (-x ^ ~y) & (x | 9); }));
  p.Expect((o.a << o.b) >> 2, of([](I x, I y) -> I { return static_cast<T>(x << y) >> 2; }));
  p.Expect(MultiplyAdd(o.a, o.b, o.a), of([](I x, I y) { return x * y + x; }));
  p.Expect(Abs(o.a), of([](I x, I /*y*/) { return std::abs(x); }));
  const Tile quarter = Tile::Integer(DataTypeOf<T>(), I{1} << (8 * sizeof(T) - 2));
  p.Expect(MultiplyHigh(o.a, quarter), of([](I x, I /*y*/) { return x >> 2; }));
  ExpectComparisons(p, o);
}

TEST(Operations, OnIntegersStayInTheirType) {
  Probe p;
  ExpectIntegerOperations<uint8_t>(p);
  ExpectIntegerOperations<int8_t>(p);
  ExpectIntegerOperations<uint16_t>(p);
  ExpectIntegerOperations<int16_t>(p);
  ExpectIntegerOperations<uint32_t>(p);
  ExpectIntegerOperations<int32_t>(p);
  ExpectIntegerOperations<uint64_t>(p);
  ExpectIntegerOperations<int64_t>(p);
  p.Run();
}

TEST(Operations, OnBoolsAndFoldedConstants) {
  Probe p;
  const Operands o(p, kBool, {0, 0, 1, 1, 1}, {0, 1, 0, 1, 0});
  p.Expect(o.a && o.b, {0, 0, 0, 1, 0});
  p.Expect(o.a || o.b, {0, 1, 1, 1, 1});
  p.Expect(!(o.a || o.b) || (o.a && !o.b), {1, 0, 1, 0, 1});
  p.Expect(Select(o.a, o.b, !o.b), {1, 0, 0, 1, 0});
  p.Expect(o.a.At(0, 2) && o.b, {0, 1, 0, 1, 0});
  p.Expect(true && (o.a || false), {0, 0, 1, 1, 1});

  const Tile x = p.Input(kS32, {4, -5});
  p.Expect(Tile::JoinRows({0 + x * 1 - 0, x * 0, x % 1, 0 - x, 1 / x}),
           {4, -5, 0, 0, 0, 0, -4, 5, 0, 0});
  p.Expect(Tile::Integer(kU8, 200) + 100, {44});
  p.Expect(Tile::Integer(kU32, 1) - 2, {UINT32_MAX});
  EXPECT_EQ(((Tile(7) * 6 - 2) / 3 % 5).AsInteger(), 3);
  p.Run();
}

TEST(Operations, Casts) {
  Probe p;
  const Tile real = p.Input(kF32, {-2.5, 0, 3.5, 300.75, -1000.5});
  p.Expect(Cast(real, kS32), {-2, 0, 3, 300, -1000});
  p.Expect(Cast(real, kBool), {1, 0, 1, 1, 1});
  p.Expect(Cast(real > 0, kF32), {0, 0, 1, 1, 0});
  p.Expect(Cast(real < 0, kS64), {1, 0, 0, 0, 1});
  p.Expect(SaturateCast(real, kS8), {-2, 0, 4, 127, -128});
  p.Expect(SaturateCast(real * 1e9, kS32), {INT32_MIN, 0, INT32_MAX, INT32_MAX, INT32_MIN});
  const Tile integer = p.Input(kS32, {-1, 256, 130, 7, -300});
  p.Expect(Cast(integer, kU8), {255, 0, 130, 7, 212});
  p.Expect(Cast(integer, kF32) / 2, {-0.5, 128, 65, 3.5, -150});
  p.Expect(Cast(integer, kS64) << 32, {-0x1p32, 0x1p40, 130 * 0x1p32, 7 * 0x1p32, -300 * 0x1p32});
  p.Expect(SaturateCast(integer, kU8), {0, 255, 130, 7, 0});
  p.Expect(Reinterpret(p.Input(kF32, {1, -2, 0}), kU32), {0x3f800000, 0xc0000000, 0});
  const Tile bytes = p.Input(kU8, {1, 2, 3, 4, 5, 6, 7, 255});
  p.Expect(Reinterpret(bytes, kU32), {0x04030201, 0xff070605});
  p.Expect(Reinterpret(Reinterpret(bytes, kU64), kS8), {1, 2, 3, 4, 5, 6, 7, -1});
  p.Run();
}

TEST(Operations, ProductsAndSums) {
  Probe p;
  const Values a = Tabulate(3 * 5, [](int i) { return i * 7 % 11 - 5; });
  const Values b = Tabulate(5 * 7, [](int i) { return i * 5 % 13 - 6; });
  const Values product = Tabulate(3 * 7, [&](int i) {
    double sum = 1;
    for (int k = 0; k < 5; ++k) sum += a[i / 7 * 5 + k] * b[k * 7 + i % 7];
    return sum;
  });
  for (const DataType type : {kF32, kS32}) {
    const Tile sum = p.Var("sum", Tile::Constant(type, 1, 3, 7));
    AccumulateProduct(sum, p.Input(type, a, 3), p.Input(type, b, 5));
    p.Expect(sum, product);
    p.Expect(RowSums(p.Input(type, {1, 2, 4, 8, 16, 32}, 2)), {7, 56});
  }
  for (const DataType left : {kU8, kS8}) {
    for (const DataType right : {kU8, kS8}) {
      const Values x = {1, 127, left == kU8 ? 255.0 : -128.0, 4};
      const Values y = {right == kU8 ? 200.0 : -100.0, 2, right == kU8 ? 255.0 : -1.0, 9};
      const double dot = std::inner_product(x.begin(), x.end(), y.begin(), -1.0);
      p.Expect(p.lowering().DotAccumulate(p, p.Input(kU32, {UINT32_MAX}),
                                          Reinterpret(p.Input(left, x), kU32), left,
                                          Reinterpret(p.Input(right, y), kU32), right),
               {dot < 0 ? dot + 0x1p32 : dot});
    }
  }
  p.Run();
}

TEST(Divisor, IsExactUpToTheLargestDividend) {
  Probe p;
  for (const int divisor : {1, 2, 3, 7, 64, 641, 65537, (1 << 30) + 1, INT32_MAX}) {
    const int last_multiple = INT32_MAX / divisor * divisor;
    const std::vector<int> n = {0,        divisor - 1, divisor, last_multiple - 1, last_multiple,
                                INT32_MAX};
    const Tile dividend = p.Input(kS32, {n.begin(), n.end()});
    const Values quotients = Tabulate(6, [&](int i) { return std::div(n[i], divisor).quot; });
    const Values remainders = Tabulate(6, [&](int i) { return n[i] % divisor; });
    const auto result = Divisor(p, absl::StrCat("by", divisor), divisor).Divide(dividend);
    p.Expect(result.quotient, quotients);
    p.Expect(result.remainder, remainders);
    p.Expect(Quotient(dividend, divisor), quotients);
    p.Expect(Remainder(dividend, divisor), remainders);
  }
  p.Run();
}

TEST(Statements, BranchLoopBreakAndReturn) {
  Probe p(4);
  const Tile id = p.Let("id", Probe::LocalId(0));
  const Tile x = p.Var("x", 0);
  p.If(id < 2, [&] { p.If(id == 0, [&] { x.Assign(10); }); }, [&] { x.Assign(id); });
  p.Expect(x, {10, 0, 2, 3});
  const Tile before = p.Let("before", x);
  p.For("i", {.start = id, .end = 8, .step = 3}, [&](const Tile& i) {
    p.For("j", {.end = 100, .unroll = 2}, [&](const Tile& j) {
      p.If(j == i, [&] { p.Break(); });
      x += 1;
    });
  });
  p.Expect(x - before, {0 + 3 + 6, 1 + 4 + 7, 2 + 5, 3 + 6});
  p.If(id == 2, [&] { p.Return(); });
  p.Expect(id, {0, 1, Probe::kUnwritten, 3});
  p.Run();
}

TEST(Statements, AnyElementOfAConditionRaisesItsFault) {
  KernelWriter w("raiser", DeviceLowering());
  const Tile bad = w.Scalar("bad", DataType::kS32);
  const Values places = Tabulate(22, [](int i) { return i; });
  const Tile tile = Tile::Constant(
      DataType::kS32, {{places.begin(), places.begin() + 11}, {places.begin() + 11, places.end()}});
  w.RaiseIf(bad < 0, "it is negative");
  w.RaiseIf(tile == bad, "$0 is in the tile", bad);
  Kernel kernel = Must(Kernel::Create(TestContext(), Must(w.Finish())));
  for (int64_t i = -1; i <= 22; ++i) {
    Must(kernel.Bind({.scalars = {{"bad", i}}, .window = Window::Of({1})}));
    Must(kernel.Enqueue());
    EXPECT_EQ(TestContext().Finish().message(),
              i < 0    ? "kernel raiser: it is negative"
              : i < 22 ? absl::StrCat("kernel raiser: ", i, " is in the tile")
                       : "");
  }
}

}  // namespace
}  // namespace tessera::writer
