// Tensor arguments and samplers, run on the device.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "cl/writer/launch_writer.h"
#include "cl/writer/sampler.h"
#include "cl/writer/testing.h"
#include "core/float16.h"

namespace tessera::writer {
namespace {

using enum DataType;

TensorInfo Stored(DataType type, const Dims& shape, Storage storage) {
  TensorInfo info(type, shape);
  info.storage = storage;
  return info;
}

// 1, 2, 3, ...
Tensor Counting(const TensorInfo& info) {
  return TensorOf(info, Tabulate(info.elements(), [](int i) { return i + 1; }));
}

Tensor Zeros(const TensorInfo& info) { return TensorOf(info, Values(info.elements())); }

void RunKernel(const KernelSource& source, const KernelArguments& arguments) {
  Kernel kernel = Must(Kernel::Create(TestContext(), source));
  Must(kernel.Bind(arguments));
  Must(kernel.Enqueue());
}

TEST(TensorArgument, FollowsStridesOffsetsAndTheWindow) {
  const Tensor memory = Counting({kF32, {7, 4}});
  const Tensor x = Must(memory.View(Must(Must(memory.info().Slice(0, 1, 7, 2)).Permute({1, 0}))));
  const Tensor y = Zeros({kF32, {4, 3}});
  KernelWriter w("scale", DeviceLowering());
  const TensorArgument in(w, "x", {.rank = 2, .wide = true});
  const TensorArgument out(w, "y", {.rank = 2, .access = Access::kWrite});
  const Tile column = w.WindowCoordinate(0);
  const Tile row = w.WindowCoordinate(1);
  out.Store(out.AddressOf({row, column}),
            in.Load(in.AddressOf({row, column}), 1) * w.Scalar("factor", kF32) +
                Cast(in.FoldedDim(0, 2), kF32));
  RunKernel(Must(w.Finish()), {.tensors = {{"x", x}, {"y", y}},
                               .scalars = {{"factor", 100.0}},
                               .window = Window({{0, 3, 1}, {1, 4, 2}})});
  ExpectValues(Read(y), {0, 0, 0, 612, 1412, 2212, 0, 0, 0, 812, 1612, 2412});
}

TEST(TensorArgument, OnlyWhatIsUsedBecomesAnArgument) {
  const Lowering lowering;
  LaunchWriter w("fill", lowering);
  const TensorArgument y = w.Tensor({"y", {kF32, {2, 4}}}, Access::kWrite);
  w.Let("unused", y.Dim(1) * w.IntScalar("factor", 3));
  y.Store(y.AddressOf({1, 0}), 1.5);
  const Launch launch = Must(w.FinishLaunch(Window::Of({1})));
  EXPECT_TRUE(launch.tensors.contains("y"));
  EXPECT_EQ(launch.kernel.arguments.size(), 3U);
  EXPECT_EQ(launch.kernel.text, R"(#pragma OPENCL FP_CONTRACT OFF

__kernel void fill(
    __global float* y,
    const int y_offset,
    const int y_stride0) {
  y[y_offset + y_stride0] = 1.5f;
}
)");
}

TEST(KernelWriter, NumbersOfEverySizeArriveInAStruct) {
  struct : Lowering {
    bool numbers_in_struct() const override { return true; }
  } const lowering;
  KernelWriter w("numbers", lowering);
  const std::vector<std::pair<DataType, int64_t>> numbers = {{DataType::kS8, -3},
                                                             {DataType::kS64, -(int64_t{1} << 40)},
                                                             {DataType::kU16, 65535},
                                                             {kF32, 7},
                                                             {DataType::kU8, 200}};
  const Tensor y = TensorOf({kF32, {5}}, Values(5));
  const Array out = TensorArgument(w, "y", TensorType::Of(y.info(), Access::kWrite)).array();
  for (int i = 0; i < 5; ++i) {
    out.From(i).Store(
        0, Cast(w.Scalar(absl::StrCat("n", i), numbers[i].first, numbers[i].second), kF32));
  }
  const KernelSource source = Must(w.Finish());
  EXPECT_TRUE(source.numbers_in_struct);
  RunKernel(source, {.tensors = {{"y", y}}, .window = Window::Of({1})});
  ExpectValues(Read(y), {-3, -0x1p40, 65535, 7, 200});
}

TEST(TensorArgument, MovesRowsOfEveryTypeAtAnyAlignment) {
  Probe p;
  std::vector<Tensor> copies;
  const Values values = Tabulate(48, [](int i) { return i + 1; });
  for (const DataType type : {kU8, kS16, kF16, kBF16, kF32, kS64}) {
    copies.push_back(Zeros({type, {48}}));
    const TensorArgument x = p.Bound(Counting({type, {48}}), Access::kRead);
    const TensorArgument y = p.Bound(copies.back(), Access::kWrite);
    for (const auto& [first, count, alignment] :
         {std::array{0, 23, 16}, {23, 1, 1}, {24, 8, 8}, {32, 3, 4}, {35, 7, 1}, {42, 6, 2}}) {
      y.Store(y.AddressOf({first}), x.Load(x.AddressOf({first}), count, alignment), alignment);
    }
  }
  const TensorArgument bytes = p.Bound(Counting({kU8, {12}}), Access::kRead);
  p.Expect(bytes.LoadAs(kU32, bytes.AddressOf({4}), 2, 4), {0x08070605, 0x0c0b0a09});
  p.Run();
  for (const Tensor& copy : copies) {
    SCOPED_TRACE(NameOf(copy.info().dtype));
    ExpectValues(Read(copy), values);
  }
}

TEST(TensorArgument, SixteenBitFloatsRoundToNearestEven) {
  const Values values = {1 + 0x1p-11, 1 + 0x3p-11, 1 + 0x1p-8, 1 + 0x3p-8, -0.1F,   65520,
                         0x3p-25,     0x1.fffp127, INFINITY,   NAN,        1.0F / 3};
  Probe p;
  std::vector<Tensor> results;
  for (const DataType type : {kF16, kBF16}) {
    results.push_back(Zeros({type, {11}}));
    const TensorArgument y = p.Bound(results.back(), Access::kWrite);
    y.Store(y.Origin(), p.Input(kF32, values));
  }
  // Rounding its payload up would turn this NaN into a zero.
  const TensorArgument y = p.Bound(Zeros({kBF16, {1}}), Access::kReadWrite);
  y.Store(y.Origin(), Reinterpret(p.Input(kU32, {0x7fffffff}), kF32));
  p.Expect(y.Load(y.Origin(), 1), {NAN});
  p.Run();
  ExpectValues(Read(results[0]),
               Tabulate(11, [&](int i) { return HalfToFloat(RoundToHalf(values[i])); }));
  ExpectValues(Read(results[1]),
               Tabulate(11, [&](int i) { return BFloat16ToFloat(RoundToBFloat16(values[i])); }));
}

TEST(TensorArgument, ReadsAndWritesImages) {
  Probe p;
  std::vector<Tensor> copies;
  for (const Storage storage : {Storage::kImage1d, Storage::kImage2d}) {
    for (const DataType type : {kF32, kF16}) {
      const TensorInfo info = Stored(type, {2, 2, 8}, storage);
      const TensorArgument x = p.Bound(Counting(info), Access::kRead);
      p.Expect(x.Load(x.AddressOf({1, 0, 0}), 7, 4), {17, 18, 19, 20, 21, 22, 23});
      p.Expect(x.Load(x.AddressOf({0, 1, p.Input(kS32, {1})}), 5), {10, 11, 12, 13, 14});
      const DataType moved = p.lowering().native_half() ? type : kF32;
      copies.push_back(Zeros(info));
      const TensorArgument y = p.Bound(copies.back(), Access::kWrite);
      y.Store(y.AddressOf({1, 0, 0}), x.LoadAs(moved, x.AddressOf({0, 1, 0}), 8, 4), 4);
    }
  }
  const Values bits = {0, 0x8000, 1, 0x83ff, 0x400, 0x3555, 0x7bff, 0xfc00};
  const Values halves = Tabulate(8, [&](int i) { return HalfToFloat(std::lround(bits[i])); });
  const TensorArgument x =
      p.Bound(TensorOf(Stored(kF16, {8}, Storage::kImage2d), halves), Access::kRead);
  p.Expect(x.LoadAs(kU16, x.Origin(), 8, 4), bits);
  p.Run();
  for (const Tensor& copy : copies) {
    ExpectValues(Read(copy), Tabulate(32, [](int i) { return i / 8 == 2 ? i - 7 : 0; }));
  }
}

constexpr int kHeight = 3;
constexpr int kWidth = 6;

// A counting matrix in each form that a sampler addresses differently.
std::vector<Tensor> Matrices() {
  const Values values = Tabulate(kHeight * kWidth, [](int i) { return i + 1; });
  return {Counting({kF32, {kHeight, kWidth}}),
          TensorOf(Must(TensorInfo(kF16, {kWidth, kHeight}).Permute({1, 0})), values),
          Counting(Stored(kF32, {kHeight, kWidth}, Storage::kImage2d)),
          Counting(Stored(kF16, {kHeight, kWidth}, Storage::kImage1d))};
}

double MatrixAt(int y, int x, Border vertical, Border horizontal) {
  if (vertical == Border::kClamp) y = std::clamp(y, 0, kHeight - 1);
  if (horizontal == Border::kClamp) x = std::clamp(x, 0, kWidth - 1);
  return y >= 0 && y < kHeight && x >= 0 && x < kWidth ? y * kWidth + x + 1 : -1;
}

// The work-items slide a tile of two dilated rows from outside one corner to outside the other.
TEST(Sampler, LoadsObeyEachAxisBorder) {
  constexpr int kAcross = kWidth + 5;
  constexpr int kPlaces = kAcross * (kHeight + 4);
  Probe p(kPlaces);
  const Tile y = Probe::LocalId(0) / kAcross - 3;
  const Tile x = Probe::LocalId(0) % kAcross - 4;
  for (const Tensor& matrix : Matrices()) {
    for (const Border vertical : {Border::kConstant, Border::kClamp}) {
      const Border horizontal = vertical == Border::kClamp ? Border::kConstant : Border::kClamp;
      const Sampler sampler(p.Bound(matrix, Access::kRead),
                            {.borders = {vertical, horizontal}, .constant = -1});
      p.Expect(sampler.Load({Positions(y, 2, 2), x}, 3), Tabulate(kPlaces * 6, [&](int i) {
                 return MatrixAt(i / 6 / kAcross - 3 + i % 6 / 3 * 2, i / 6 % kAcross - 4 + i % 3,
                                 vertical, horizontal);
               }));
    }
  }
  p.Run();
}

TEST(Sampler, LoadsTailsAndIndirectRows) {
  Probe p;
  for (const Tensor& matrix : Matrices()) {
    const TensorArgument x = p.Bound(matrix, Access::kRead);
    const Tile rows = p.Input(kS32, {2, 0}, 2);
    const Tile columns = p.Input(kS32, {0, 4}, 2);
    p.Expect(Sampler(x).Load({rows, columns}, 4, 4), {13, 14, 15, 16, 5, 6, 0, 0});
    p.Expect(Sampler(x, {.tail = Tail::kShiftInwards}).Load({rows, columns}, 4, 4),
             {13, 14, 15, 16, 3, 4, 5, 6});
    p.Expect(Sampler(x, {.axis = 0}).Load({1, Positions(1, 2)}, 3), {8, 14, 0, 9, 15, 0});
    const Sampler whole(x, {.borders = {Border::kNone, Border::kConstant}, .tail = Tail::kNone});
    p.Expect(whole.Load({1, Positions(-2, 3, 4)}, 2, 2), {0, 0, 9, 10, 0, 0});
  }
  const Sampler scalar(p.Bound(TensorOf({kS8, {}}, {-5}), Access::kRead));
  p.Expect(scalar.Load({}), {-5});
  p.Run();
}

// Narrowed to 32 bits by wrapping, the first index would be 1.
TEST(Sampler, WildIndicesStayOutside) {
  Probe p;
  const Values wild = {0x1p32 + 1, -0x1p40, INT32_MAX, INT32_MIN, -1, 2};
  const Tile indices = p.Input(kS64, wild, 6);
  const Tensor target = Zeros({kS32, {4}});
  const TensorArgument x = p.Bound(Counting({kS32, {4}}), Access::kRead);
  const Sampler constant(x, {.borders = {Border::kConstant}, .constant = 9});
  const Sampler clamped(x, {.borders = {Border::kClamp}});
  p.Expect(constant.Load({indices}), {9, 9, 9, 9, 9, 3});
  p.Expect(constant.Load({indices}, 2), {9, 9, 9, 9, 9, 9, 9, 9, 9, 1, 3, 4});
  p.Expect(clamped.Load({indices}), {4, 1, 4, 1, 1, 3});
  p.Expect(clamped.Load({indices}, 2), {4, 4, 1, 1, 4, 4, 1, 1, 1, 1, 3, 4});
  Sampler(p.Bound(target, Access::kWrite), {.borders = {Border::kClamp}})
      .Store({indices}, Positions(10, 6));
  p.Run();
  ExpectValues(Read(target), {0, 0, 15, 0});
}

// Each target is the middle 2x5 of a 4x7 buffer, whose edge must stay zero.
TEST(Sampler, StoresNeverLeaveTheTensor) {
  Probe p;
  const Tile values = p.Input(kF32, Tabulate(9, [](int i) { return i + 1; }), 3);
  std::vector<std::pair<Tensor, Values>> cases;
  const auto store = [&](const Sampling& sampling, const std::vector<Tile>& coordinates,
                         const Tile& tile, const Values& middle) {
    const Tensor whole = Zeros({kF32, {4, 7}});
    const Tensor target = SliceOf(SliceOf(whole, 0, 1, 3), 1, 1, 6);
    Sampler(p.Bound(target, Access::kWrite), sampling).Store(coordinates, tile);
    Values expected(28);
    for (int i = 0; i < 10; ++i) expected[8 + i / 5 * 7 + i % 5] = middle[i];
    cases.emplace_back(whole, expected);
  };
  const std::vector<Border> borders = {Border::kConstant, Border::kClamp};
  store({.borders = borders}, {Positions(-1, 3), 3}, values, {0, 0, 0, 4, 5, 0, 0, 0, 7, 8});
  store({.borders = borders}, {Positions(0, 3), Positions(-2, 3, 3)}, values,
        {3, 0, 0, 0, 0, 0, 4, 5, 6, 0});
  store({.axis = 0}, {0, Positions(0, 3, 2)}, values, {1, 0, 4, 0, 7, 2, 0, 5, 0, 8});
  store({.tail = Tail::kShiftInwards}, {1, 3}, values.Row(0), {0, 0, 0, 0, 0, 0, 0, 1, 2, 3});
  store({.borders = borders, .tail = Tail::kNone}, {0, Positions(-3, 3, 4)}, values,
        {0, 4, 5, 6, 0, 0, 0, 0, 0, 0});
  p.Run();
  for (const auto& [whole, expected] : cases) ExpectValues(Read(whole), expected);
}

TEST(TensorArgument, RoundsToNearestEvenInAnF16Image) {
  const std::vector<double> values = {1 + 0x1p-11, 1 + 0x3p-11, -1 - 0x3p-12, 0x3p-25,
                                      65519,       -65520,      0x1p120,      0.1};
  Probe p;
  const Tensor image = Zeros(Stored(kF16, {8}, Storage::kImage2d));
  p.Bound(image, Access::kWrite).Store({}, p.Input(kF32, values), 4);
  p.Run();
  const HostTensor expected(kF16, {8}, values);
  ExpectValues(Read(image), Tabulate(8, [&](int i) { return expected.Get(i); }));
}

TEST(Sampler, StoresWholePixelsToImages) {
  Probe p;
  const Tile values = p.Input(kF32, Tabulate(36, [](int i) { return i + 1; }), 3);
  const Tensor padded = Zeros({kF16, {2, 12}});
  const TensorInfo rows = Must(Stored(kF16, {2, 12}, Storage::kImage1d).Slice(1, 0, 6));
  const std::vector<Tensor> images = {Zeros(Stored(kF32, {2, 6}, Storage::kImage2d)),
                                      Must(padded.View(rows))};
  for (const Tensor& image : images) {
    Sampler(p.Bound(image, Access::kWrite), {.borders = {Border::kConstant, Border::kNone}})
        .Store({Positions(0, 3), 0}, values, 4);
  }
  p.Run();
  ExpectValues(Read(images[0]), {1, 2, 3, 4, 5, 6, 13, 14, 15, 16, 17, 18});
  ExpectValues(Read(padded), Tabulate(24, [](int i) { return i % 12 < 6 ? i + 1 : 0; }));
}

}  // namespace
}  // namespace tessera::writer
