// Mistakes come back from Finish, in words, and never reach a driver.

#include <functional>

#include "cl/runtime/testing.h"
#include "cl/writer/divisor.h"
#include "cl/writer/lowering.h"
#include "cl/writer/pipeline.h"
#include "cl/writer/reduction.h"
#include "cl/writer/sampler.h"

namespace tessera::writer {
namespace {

using enum DataType;

// A kernel with a few things to misuse.
struct Subject {
  TensorArgument Image(Access access, DataType type = kF32) {
    return {w, "image", {.dtype = type, .access = access, .storage = Storage::kImage2d}};
  }
  void Use(const Tile& tile) { w.Let("used", tile); }

  Lowering lowering;
  KernelWriter w{"subject", lowering};
  Tile real = w.Var("real", Tile::Constant(kF32, 0, 2, 3));
  Tile integer = w.Var("integer", 0);
  TensorArgument in{w, "in", {.rank = 2}};
  TensorArgument out{w, "out", {.access = Access::kWrite}};
};

absl::Status After(const std::function<void(Subject&)>& write) {
  Subject s;
  write(s);
  return s.w.Finish().status();
}

#define TESSERA_EXPECT_MISTAKE(statement, text) \
  ExpectInvalid(After([](Subject& s) { statement; }), text)

TEST(Mistakes, OnlyTheFirstIsReportedWithTheKernelsName) {
  EXPECT_EQ(After([](Subject& s) { s.real += 1; }), absl::OkStatus());
  const absl::Status status = After([](Subject& s) {
    s.Use(Exp(s.real + s.integer).Row(0));
    s.w.Break();
  });
  EXPECT_EQ(status.message(), "kernel subject: +: expected f32 but got s32 1x1; add a Cast");
  TESSERA_EXPECT_MISTAKE(Must(s.w.Finish()), "twice");
}

TEST(Mistakes, AnAssignmentToAConstantOrAnId) {
  TESSERA_EXPECT_MISTAKE(s.Use(s.real); Tile::Constant(kF32, 0) += 1, "only a Var");
  TESSERA_EXPECT_MISTAKE(s.w.LocalId(0).Assign(1), "only a Var");
  EXPECT_EQ(After([](Subject& s) { s.real += 1; }), absl::OkStatus());
}

TEST(Mistakes, InTypes) {
  TESSERA_EXPECT_MISTAKE(s.w.RaiseIf(s.integer, "bad"), "expected bool");
  TESSERA_EXPECT_MISTAKE(s.w.RaiseIf(true, "bad $0", s.real), "must be an integer scalar");
  TESSERA_EXPECT_MISTAKE(s.Use(s.integer * 0.5), "expected s32 but got f32");
  TESSERA_EXPECT_MISTAKE(s.real.Assign(s.integer), "assignment to f32 2x3");
  TESSERA_EXPECT_MISTAKE(s.Use(s.real % 2), "% takes integers, not f32");
  TESSERA_EXPECT_MISTAKE(s.Use(Exp(s.integer)), "exp takes floats");
  TESSERA_EXPECT_MISTAKE(s.Use(!s.integer), "takes bools");
  TESSERA_EXPECT_MISTAKE(s.Use(Select(s.integer, 1, 2)), "expected bool");
  TESSERA_EXPECT_MISTAKE(s.Use(Cast(s.integer, kU8) + 256), "256 does not fit u8");
  TESSERA_EXPECT_MISTAKE(s.Use(Tile::Constant(kS32, 0.5)), "0.5 does not fit s32");
  TESSERA_EXPECT_MISTAKE(s.Use(Cast(s.real, kBF16)), "storage only");
  TESSERA_EXPECT_MISTAKE(s.Use(SaturateCast(s.integer, kF32)), "cannot saturate");
  TESSERA_EXPECT_MISTAKE(s.Use(s.w.Scalar("flag", kBool)), "cannot be bool");
  TESSERA_EXPECT_MISTAKE(s.Use(Tile() + 1), "before it has a value");
  TESSERA_EXPECT_MISTAKE(s.Use(Quotient(s.integer, 0)), "not positive");
  TESSERA_EXPECT_MISTAKE(Divisor(s.w, "d", int64_t{1} << 31), "outside 1 to");
}

TEST(Mistakes, InShapes) {
  TESSERA_EXPECT_MISTAKE(s.Use(s.real + s.real.Transposed()), "does not broadcast");
  TESSERA_EXPECT_MISTAKE(s.real.Row(0).Assign(s.real), "does not broadcast to 1x3");
  TESSERA_EXPECT_MISTAKE(s.Use(s.real.Row(2)), "leaves f32 2x3");
  TESSERA_EXPECT_MISTAKE(s.Use(Tile::Constant(kF32, {{1, 2}, {3}})), "cannot join");
  TESSERA_EXPECT_MISTAKE(s.Use(Reinterpret(s.real, kU64)), "cannot reinterpret");
  TESSERA_EXPECT_MISTAKE(AccumulateProduct(s.real, s.real, s.real), "the product of");
  TESSERA_EXPECT_MISTAKE(s.w.If(s.real > 0, [] {}), "expected a scalar");
}

// Neither side of these assignments holds a variable through which to find the kernel.
TEST(Mistakes, AnAssignmentToABadViewIsNotDropped) {
  TESSERA_EXPECT_MISTAKE(s.real.At(2, 0).Assign(0), "leaves f32 2x3");
  TESSERA_EXPECT_MISTAKE(s.real.Column(3).Row(0) += s.real.At(0, 0), "leaves f32 2x3");
}

TEST(Mistakes, InStatementsAndNames) {
  TESSERA_EXPECT_MISTAKE(s.w.Let("fixed", s.real + 1) += 1, "only a Var");
  TESSERA_EXPECT_MISTAKE(s.w.Break(), "outside a loop");
  TESSERA_EXPECT_MISTAKE(s.w.For("i", {.end = 2.5}, [](const Tile&) {}), "counts in integers");
  TESSERA_EXPECT_MISTAKE(s.w.For("i", {9, 0, -1}, [](const Tile&) {}), "must be positive");
  TESSERA_EXPECT_MISTAKE(s.w.Var("x; return", 0), "lower-case letter");
  TESSERA_EXPECT_MISTAKE(s.Use(KernelWriter::LocalId(3)), "no dimension 3");
  TESSERA_EXPECT_MISTAKE(s.w.IntScalar("n", 1); s.w.IntScalar("n", 2), "declared twice");
  TESSERA_EXPECT_MISTAKE(Subject other; s.real += other.real, "another kernel");
  const auto escape = [](Subject& s) {
    Tile escaped;
    s.w.For("i", {.end = 2}, [&](const Tile& i) { escaped = i; });
    s.integer.Assign(escaped);
  };
  ExpectInvalid(After(escape), "\"i\" is used outside its scope");
}

TEST(Mistakes, InTensors) {
  TESSERA_EXPECT_MISTAKE(s.Use(s.in.Load(s.in.AddressOf({0}), 1)), "rank 2 but got 1");
  TESSERA_EXPECT_MISTAKE(s.Use(s.in.Load(s.in.AddressOf({0, 0.5}), 1)), "integer scalar");
  TESSERA_EXPECT_MISTAKE(s.Use(s.in.Dim(2)), "has rank 2");
  TESSERA_EXPECT_MISTAKE(s.Use(s.in.LoadAs(kU64, {}, 1)), "aligned to 1 as u64");
  TESSERA_EXPECT_MISTAKE(s.in.Store({}, 1), "read-only");
  TESSERA_EXPECT_MISTAKE(s.in.array().Store(0, 1), "read-only");
  TESSERA_EXPECT_MISTAKE(s.Use(s.out.Load({}, 1)), "write-only");
  TESSERA_EXPECT_MISTAKE(s.out.Store({}, s.integer), "expected f32");
  TESSERA_EXPECT_MISTAKE(s.out.Store({}, s.real), "cannot store f32 2x3");
  TESSERA_EXPECT_MISTAKE(s.Image(Access::kReadWrite), "not both");
  TESSERA_EXPECT_MISTAKE(s.Image(Access::kRead, kS8), "f32 or f16");
  TESSERA_EXPECT_MISTAKE(s.Image(Access::kRead).array().Load(0), "not an array");
  TESSERA_EXPECT_MISTAKE(s.Image(Access::kWrite).Store({}, s.real.Row(0), 4), "whole pixels");
}

TEST(Mistakes, InSamplers) {
  TESSERA_EXPECT_MISTAKE(Sampler(s.in).Load({0}), "sampling \"in\": its rank is 2");
  TESSERA_EXPECT_MISTAKE(Sampler(s.in, {.borders = {Border::kClamp}}).Load({0, 0}), "1 borders");
  TESSERA_EXPECT_MISTAKE(Sampler(s.in, {.axis = 2}).Load({0, 0}, 4), "along axis 2");
  TESSERA_EXPECT_MISTAKE(Sampler(s.in).Load({0, 0}, 0), "no rows of 0");
  TESSERA_EXPECT_MISTAKE(Sampler(s.in).Load({0, 0.5}), "not f32 1x1");
  TESSERA_EXPECT_MISTAKE(Sampler(s.in).Load({Positions(0, 2), Positions(0, 3)}), "column of 3");
  TESSERA_EXPECT_MISTAKE(Sampler(s.in, {.constant = s.integer}).Load({0, 0}), "expected f32");
  TESSERA_EXPECT_MISTAKE(Sampler(s.in, {.constant = s.real}).Load({0, 0}), "must be a scalar");
  TESSERA_EXPECT_MISTAKE(Sampler(s.out).Store({0}, s.real), "name 1 rows");
  TESSERA_EXPECT_MISTAKE(
      Sampler(s.out, {.borders = {Border::kClamp}, .tail = Tail::kShiftInwards}).Store({0}, 1),
      "cannot have a border");
}

TEST(Mistakes, InGroups) {
  TESSERA_EXPECT_MISTAKE(Array::Local(s.w, "none", kF32, 0), "is empty");
  TESSERA_EXPECT_MISTAKE(Array::Local(s.w, "odd", kF32, 4, 12), "power of two");
  TESSERA_EXPECT_MISTAKE(s.Use(LocalMatrix{Array::Local(s.w, "m", kF32, 64), 5}.IndexOf(0, 0)),
                         "bytes, not 20");
  TESSERA_EXPECT_MISTAKE(s.Use(GroupSum(s.w, s.real, 4)), "required local size");
  TESSERA_EXPECT_MISTAKE(s.w.RequireLocalSize({6, 1, 1});
                         s.Use(GroupSum(s.w, s.real, 3)), "power of two");
  TESSERA_EXPECT_MISTAKE(WritePipeline(s.w, {.stages = 1}), "at least 2 stages");
  ExpectUnimplemented(
      After([](Subject& s) { WritePipeline(s.w, {.consumers = 32, .producers = 1}); }),
      "bulk copy engine");
}

}  // namespace
}  // namespace tessera::writer
