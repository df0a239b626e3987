// What work-items do together, run on the device.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <utility>

#include "cl/writer/atomics.h"
#include "cl/writer/exchange.h"
#include "cl/writer/local_matrix.h"
#include "cl/writer/lowering.h"
#include "cl/writer/pipeline.h"
#include "cl/writer/reduction.h"
#include "cl/writer/testing.h"

namespace tessera::writer {
namespace {

using enum DataType;

TEST(LocalMemory, IsSharedPastABarrier) {
  Probe p(8);
  const Tile id = p.Let("id", Probe::LocalId(0));
  for (const DataType type : {kF32, kF16, kU8}) {
    const Array shared = Array::Local(p, "shared", type, 8 * 3);
    shared.Store(id * 3, Cast(id * 3 + Tile::Constant(kS32, {{0, 1, 2}}), ValueType(type)));
    p.Barrier();
    p.Expect(shared.Load((7 - id) * 3, 3), Tabulate(24, [](int i) { return 21 - i + i % 3 * 2; }));
  }
  p.Run();
}

TEST(GroupReduce, GivesEachRunOfLanesItsResult) {
  constexpr int kItems = 96;
  Probe p(kItems);
  const Tile id = p.Let("id", Probe::LocalId(0));
  const Tile value = p.Let("value", id * 37 % 101 + Tile::Constant(kS32, {{0, 1, 2}, {3, 4, 5}}));
  const auto reduce = [](int lanes, const std::function<double(double, double)>& combine) {
    return Tabulate(kItems * 6, [&](int i) {
      double total = 0;
      const int first = i / 6 / lanes * lanes;
      for (int j = first; j < first + lanes; ++j) total = combine(total, j * 37 % 101 + i % 6);
      return total;
    });
  };
  for (const int lanes : {1, 2, 32}) {
    p.Expect(GroupSum(p, Cast(value, kF32), lanes), reduce(lanes, std::plus()));
  }
  p.Expect(GroupReduce(p, Cast(value, kU8), 4, Max),
           reduce(4, [](double a, double b) { return std::max(a, b); }));
  const Tile total = p.Var("total", Tile::Constant(kS32, 0, 2, 3));
  p.For("round", {.end = p.IntScalar("rounds", 3)},
        [&](const Tile& round) { total += GroupSum(p, value * round, 4); });
  p.Expect(total, reduce(4, [](double a, double b) { return a + 3 * b; }));
  p.Run();
}

TEST(Atomically, CombinesEveryWorkItemsValue) {
  Probe p(8);
  const Tile id = p.Let("id", Probe::LocalId(0));
  const Array shared = Array::Local(p, "shared", kS32, 8);
  shared.Store(id, 0);
  p.Barrier();
  Atomically(Atomic::kAdd, shared, 0, id);
  Atomically(Atomic::kMax, shared, 1, id * 5 % 7 - 2);
  Atomically(Atomic::kOr, shared, 2, 1 << id);
  // Each value is either handed on or left there.
  Atomically(Atomic::kAdd, shared, 4, Atomically(Atomic::kExchange, shared, 3, id + 1));
  p.Barrier();
  const Tile results = Tile::JoinColumns({shared.Load(0, 3), shared.Load(3) + shared.Load(4)});
  p.Expect(results, Tabulate(32, [](int i) { return std::array{28, 4, 255, 36}[i % 4]; }));
  p.Run();
}

// The operators that use it cannot show this, as they are right even if every wait runs out.
TEST(Exchange, DeliversEachRoundsValuesAndGivesUpOnThoseThatNeverCome) {
  constexpr int kItems = 4;
  const Tensor words = TensorOf({kU32, {4 * kItems}}, Values(size_t{4} * kItems, 0));
  const Tensor gave_up = TensorOf({kU32, {1}}, {0});
  Probe p(kItems);
  const Tile id = p.Let("id", Probe::LocalId(0));
  const Array all = p.Bound(words, Access::kReadWrite).array();
  const Exchange exchange(p, all, p.Bound(gave_up, Access::kReadWrite).array(), 40);
  for (int round = 0; round < 4; ++round) {
    const int first = round % 2 * 2 * kItems;
    const bool last = round == 3;
    p.If(id != (last ? 0 : -1), [&] { exchange.Post(round, first + 2 * id, id * 100000 + round); });
    p.Barrier();
    const Tile received = exchange.Await(round, {first + (1 - id / 2) * Exchange::kAwaitedWords});
    p.Barrier();
    p.Expect(exchange.Intact(), Values(kItems, last ? 0 : 1));
    if (!last)
      p.Expect(received,
               Tabulate(8, [&](int i) { return (2 - i / 4 * 2 + i % 2) * 100000 + round; }));
  }
  p.Run();
  ExpectValues(Read(gave_up), {1});
}

// Two jobs, one shorter than the ring. Each work-item reads what another one filled, half of it by
// a copy and half through registers, and weighs it by the step so that the order counts.
void ExpectLockstep(int stages) {
  constexpr int kItems = 8;
  constexpr int kLongSteps = 5;
  Probe p(kItems);
  const Values values = Tabulate(kLongSteps * kItems, [](int i) { return i * 7 % 23 + 1; });
  const TensorArgument x = p.Bound(TensorOf({kS32, {kLongSteps * kItems}}, values), Access::kRead);
  const Array copied = Array::Local(p, "copied", kS32, int64_t{stages} * kItems);
  const Array staged = Array::Local(p, "staged", kS32, int64_t{stages} * kItems);
  const Tile sum = p.Var("sum", 0);
  Tile steps;

  const auto start_filling = [&](const Tile& thread, int threads) {
    const Fill by_copy = [&, thread, threads](const FillRequest& request) {
      p.lowering().StartCopy(copied, request.stage * threads + thread, x.array(),
                             request.step * threads + thread, 1, request.step < steps);
      return nullptr;
    };
    const Fill by_hand = [&, thread, threads](const FillRequest& request) {
      const Tile held = p.Let("held", request.step * 100 + thread);
      return [&, held, at = request.stage * threads + thread] { staged.Store(at, held); };
    };
    return FillBoth(by_copy, by_hand);
  };
  const auto start_consuming = [&] {
    const Tile weight = p.Var("weight", 1);
    const Tile part = p.Var("part", 0);
    const auto consume = [&, weight, part](const Tile& stage) {
      const Tile at = stage * kItems + (kItems - 1 - Probe::LocalId(0));
      part += weight * (copied.Load(at) + staged.Load(at));
      weight += 1;
    };
    return Consumer{.consume = consume, .finish = [&, part] { sum += part; }};
  };
  WritePipeline(p, {.stages = stages, .consumers = kItems, .for_each_job = [&](const auto& run) {
                      p.For("job", {.end = p.IntScalar("jobs", 2)}, [&](const Tile& job) {
                        steps = p.Let("steps", Select(job == 0, 1, kLongSteps));
                        run({steps, start_filling, start_consuming});
                      });
                    }});
  p.Expect(sum, Tabulate(kItems, [&](int item) {
             const int other = kItems - 1 - item;
             double total = values[other] + other;
             for (int step = 0; step < kLongSteps; ++step) {
               total += (step + 1) * (values[step * kItems + other] + step * 100 + other);
             }
             return total;
           }));
  p.Run();
}

TEST(Pipeline, RunsInLockstepWithTwoStages) { ExpectLockstep(2); }
TEST(Pipeline, RunsInLockstepWithFourStages) { ExpectLockstep(4); }

LocalMatrix Stage(Probe& p, DataType type, int columns, const Values& values) {
  const int64_t size = std::ssize(values);
  const TensorArgument x = p.Bound(TensorOf({type, {size}}, values), Access::kRead);
  LocalMatrix matrix{Array::Local(p, "matrix", type, size, LocalMatrix::kAlignmentBytes), columns};
  p.For("i", {Probe::LocalId(0), size, (*p.local_size())[0]}, [&](const Tile& i) {
    matrix.array.Store(matrix.IndexOf(i / columns, i % columns), x.Load(x.AddressOf({i}), 1));
  });
  return matrix;
}

constexpr int kWarp = 32;

// Two warps, each with two fragments down and two across, over whole rows of `row_bytes`.
void ExpectMatrixProduct(Probe& p, DataType a_type, DataType b_type, int row_bytes) {
  const int depth = row_bytes / SizeOf(a_type);
  const auto fill = [&](DataType type, int rows, int factor) {
    const int least = IsSigned(type) ? -100 : 50;
    return Tabulate(int64_t{rows} * depth, [&](int i) { return i * factor % 199 + least; });
  };
  const Values a = fill(a_type, 64, 31);
  const Values b = fill(b_type, 16, 17);
  // TF32 drops this much of an integer below 256.
  const double dropped = a_type == kF32 ? 1 + 0x1p-12 : 1;
  MmaStep step{
      .sum = p.Var("sum", Tile::Constant(IsFloat(a_type) ? kF32 : kU32, 0, 4, 4)),
      .a = Stage(p, a_type, depth, Tabulate(std::ssize(a), [&](int i) { return a[i] * dropped; })),
      .b = Stage(p, b_type, depth, b),
      .first_row = Probe::LocalId(0) / kWarp * 16,
      .row_spacing = 32};
  p.Barrier();
  p.lowering().BeginMmaGroup(p, {});
  for (; step.first_column < depth; step.first_column += 32 / SizeOf(a_type)) {
    p.lowering().IssueMma(p, step);
  }
  p.lowering().CommitMmaGroup(p);
  p.lowering().WaitForMmaGroups(p, {step.sum}, 0);
  p.Expect(IsFloat(a_type) ? step.sum : Cast(step.sum, kS32), Tabulate(2 * kWarp * 16, [&](int i) {
             const int warp = i / 16 / kWarp;
             const int lane = i / 16 % kWarp;
             const int row = warp * 16 + i % 16 / 8 * 32 + i % 8 / 4 * 8 + lane / 4;
             const int column = i % 4 / 2 * 8 + lane % 4 * 2 + i % 2;
             const auto left = a.begin() + row * depth;
             return std::inner_product(left, left + depth, b.begin() + column * depth, 0.0);
           }));
}

TEST(MmaStep, MatchesTheProductInTheDocumentedLayout) {
  Probe p(2 * kWarp);
  ExpectMatrixProduct(p, kF16, kF16, 128);
  ExpectMatrixProduct(p, kBF16, kBF16, 32);
  ExpectMatrixProduct(p, kF32, kF32, 64);
  ExpectMatrixProduct(p, kU8, kS8, 64);
  ExpectMatrixProduct(p, kS8, kU8, 32);
  p.Run();
}

// a * transpose(b) * b, by a made-up atom: 16 lanes hold one column each of 8 rows.
TEST(MmaStep, IsEmulatedForAnotherAtom) {
  constexpr int kSide = 16;
  const Lowering lowering(false, {.m = 8,
                                  .n = kSide,
                                  .k_bytes = 2 * kSide,
                                  .subgroup_width = kSide,
                                  .sums = {.row_step = 1, .lanes_per_row = kSide, .run = 1}});
  const Values a = Tabulate(int64_t{kSide} * kSide, [](int i) { return i * i % 7 - 3; });
  const Values b = Tabulate(int64_t{kSide} * kSide, [](int i) { return i * i % 11 - 5; });
  Probe p(2 * kSide);
  const LocalMatrix left = Stage(p, kF16, kSide, a);
  const LocalMatrix right = Stage(p, kF16, kSide, b);
  p.Barrier();
  const Tile first = p.Var("first", lowering.atom().ZeroSums(kF32, 8, kSide));
  lowering.IssueMma(p, {first, left, right, lowering.atom().Subgroup(Probe::LocalId(0)) * 8});
  const Tile second = p.Var("second", lowering.atom().ZeroSums(kF32, 8, kSide));
  lowering.IssueChainedMma(p, {second, lowering.SumsToOperand(p, first, kF16), right});
  p.Expect(second, Tabulate(int64_t{kSide} * kSide, [&](int i) {
             const int row = i / 8 / kSide * 8 + i % 8;
             const int column = i / 8 % kSide;
             double sum = 0;
             for (int j = 0; j < kSide * kSide; ++j)
               sum += a[row * kSide + j % kSide] * b[j] * b[j / kSide * kSide + column];
             return sum;
           }));
  p.Run();
}

// TMA and tensor cores fix this pattern, so agreeing with itself is not enough.
TEST(LocalMatrix, SwizzlesPiecesByTheirLine) {
  Probe p(64);
  for (const int columns : {32, 64, 128}) {
    const LocalMatrix matrix{Array::Local(p, "matrix", kU8, 2048), columns};
    const Tile byte = p.Let("byte", Probe::LocalId(0) * 31);
    p.Expect(matrix.IndexOf(byte / columns, byte % columns),
             Tabulate(64, [&](int i) { return (i * 31) ^ ((i * 31 >> 7) % (columns / 16) << 4); }));
  }
  p.Run();
}

}  // namespace
}  // namespace tessera::writer
