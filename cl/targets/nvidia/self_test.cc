#include "cl/targets/nvidia/self_test.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "cl/targets/nvidia/hopper.h"
#include "cl/writer/descriptors.h"
#include "cl/writer/launch_writer.h"
#include "cl/writer/pipeline.h"
#include "cl/writer/reduction.h"
#include "core/status.h"

namespace tessera {
namespace {

using writer::Array;
using writer::KernelWriter;
using writer::Tile;

constexpr int kSide = 64;
// Enough to need nearly all of the local memory that the driver does not admit to.
constexpr int kStages = 27;

void StoreFragments(const writer::TensorArgument& result, const Tile& sum) {
  const Tile thread = KernelWriter::LocalId(0);
  for (int r = 0; r < sum.rows(); ++r) {
    for (int c = 0; c < sum.columns(); c += 2) {
      const Tile row = thread / 32 * 16 + 8 * r + thread % 32 / 4;
      result.Store(result.AddressOf({row, 4 * c + thread % 4 * 2}), sum.Slice(r, c, 1, 2));
    }
  }
}

// result = kStages * input * transpose(input), with the input copied into every stage.
absl::Status AddProduct(Recipe& recipe, const TensorView& input, const TensorView& result) {
  const HopperLowering lowering;
  const writer::BulkCopyEngine& engine = *lowering.bulk_copy_engine();
  TESSERA_ASSIGN_OR_RETURN(
      const TensorView descriptor_view,
      writer::AddDescriptors(recipe, lowering, "boxes", {{input.info, kSide, kSide}}));
  writer::LaunchWriter w("hopper_self_test", lowering);
  const Array in = w.Tensor(input, Access::kRead).array();
  const Array descriptor = w.Tensor(descriptor_view, Access::kReadWrite).array();
  w.If(KernelWriter::LocalId(0) == 0, [&] { engine.AttachDescriptor(descriptor, in, 0); });
  const writer::TensorArgument out = w.Tensor(result, Access::kWrite);
  const writer::LocalMatrix ring{Array::Local(w, "ring", DataType::kF16, kStages * kSide * kSide,
                                              writer::LocalMatrix::kAlignmentBytes),
                                 kSide};
  writer::Fill fill = [&](const writer::FillRequest& request) {
    engine.StartLoad(ring.From(request.stage * kSide), kSide, descriptor, {0, 0, 0},
                     *request.mbarrier);
    return nullptr;
  };
  const auto start_consuming = [&] {
    const Tile sum = w.Var("sum", Tile::Constant(DataType::kF32, 0, 2, kSide / 4));
    const auto consume = [&, sum](const Tile& stage) {
      const writer::LocalMatrix matrix = ring.From(stage * kSide);
      lowering.BeginMmaGroup(w, {});
      for (int column = 0; column < kSide; column += 16) {
        lowering.IssueMma(w,
                          {sum, matrix, matrix, KernelWriter::LocalId(0) / 32 * 16, kSide, column});
      }
      lowering.CommitMmaGroup(w);
    };
    return writer::Consumer{consume,
                            [&, sum](int pending) { lowering.WaitForMmaGroups(w, sum, pending); },
                            [&, sum] { StoreFragments(out, sum); }};
  };
  const writer::PipelineJob job{kStages, [&](const Tile&, int) { return fill; }, start_consuming};
  WritePipeline(w, {.stages = kStages,
                    .consumers = HopperLowering::kWarpsPerStep * writer::kWarp,
                    .producers = 1,
                    .for_each_job = [&](const auto& run) { run(job); }});
  const Window one_group = Window::Of({(*w.local_size())[0]});
  TESSERA_ASSIGN_OR_RETURN(Launch launch, w.FinishLaunch(one_group));
  recipe.launches.push_back(std::move(launch));
  return absl::OkStatus();
}

constexpr int kWarpSide = 16;
constexpr int kPiece = 8;         // The elements of the input that a lane takes.
constexpr int kSkippedPiece = 5;  // It is copied as zeros.

// The result's first rows are m * transpose(m) * m, where m is the copy of the input.
void WriteWarpProducts(KernelWriter& w, const Array& input, const writer::TensorArgument& result) {
  const writer::Lowering& lowering = w.lowering();
  const Tile lane = w.Let("lane", KernelWriter::LocalId(0));
  const writer::LocalMatrix matrix{Array::Local(w, "matrix", DataType::kF16, kWarpSide * kWarpSide,
                                                writer::LocalMatrix::kAlignmentBytes),
                                   kWarpSide};
  lowering.StartCopy(matrix.array, w.Let("piece", matrix.IndexOf(lane / 2, lane % 2 * kPiece)),
                     input, lane * kPiece, kPiece, lane != kSkippedPiece);
  lowering.CommitCopies(w);
  lowering.WaitForCopies(w, 0);
  w.Barrier();
  const Tile zeros = Tile::Constant(DataType::kF32, 0, 2, kWarpSide / 4);
  const Tile square = w.Var("square", zeros);
  lowering.IssueMma(w, {square, matrix, matrix, 0});
  const Tile cube = w.Var("cube", zeros);
  lowering.IssueChainedMma(w, {cube, lowering.SumsToOperand(w, square, DataType::kF16), matrix});
  StoreFragments(result, cube);
}

// In the last two rows each lane leaves the sum of squares of its neighbour's first four elements,
// plus the warp's sum of 2 to the greater of each lane's first two.
void WriteLaneSums(KernelWriter& w, const Array& input, const writer::TensorArgument& result) {
  const writer::Lowering& lowering = w.lowering();
  const Tile lane = w.Let("lane", KernelWriter::LocalId(0));
  const Tile own = w.Let("own", input.Load(lane * kPiece, kPiece, kPiece));
  const Tile greater = lowering.MinOrMax(w, own.Column(0), own.Column(1), /*greatest=*/true);
  const Tile powers =
      writer::GroupSum(w, w.Let("power", RoundToEven(lowering.Exp2(w, greater))), writer::kWarp);
  const Array bytes = Array::Local(w, "bytes", DataType::kU8, int64_t{4} * writer::kWarp);
  bytes.Store(lane * 4, Cast(Cast(own.Columns(0, 4), DataType::kS32), DataType::kU8), 4);
  lowering.SyncWarp(w);
  const Tile word = w.Let("word", bytes.LoadAs(DataType::kU32, (lane ^ 1) * 4, 1, 4));
  const Tile squares = lowering.DotAccumulate(w, w.Var("none", Tile::Integer(DataType::kU32, 0)),
                                              word, DataType::kU8, word, DataType::kU8);
  result.Store(result.AddressOf({kWarpSide + lane / kWarpSide, lane % kWarpSide}),
               powers + Cast(squares, DataType::kF32));
}

HostTensor ExpectedOfWarp(const HostTensor& input) {
  HostTensor expected(DataType::kF32, {kWarpSide + 2, kWarpSide});
  const auto m = [&](int row, int column) {
    const int index = row * kWarpSide + column;
    return index / kPiece == kSkippedPiece ? 0 : input.Get(index);
  };
  constexpr int kElements = kWarpSide * kWarpSide;
  for (int i = 0; i < kElements; ++i) {
    double sum = 0;
    for (int j = 0; j < kWarpSide; ++j) {
      for (int k = 0; k < kWarpSide; ++k)
        sum += m(i / kWarpSide, k) * m(j, k) * m(j, i % kWarpSide);
    }
    expected.Set(i, sum);
  }
  double powers = 0;
  for (int i = 0; i < kElements; i += kPiece)
    powers += std::exp2(std::max(input.Get(i), input.Get(i + 1)));
  for (int lane = 0; lane < writer::kWarp; ++lane) {
    double sum = powers;
    for (int i = 0; i < 4; ++i) sum += std::pow(input.Get((lane ^ 1) * kPiece + i), 2);
    expected.Set(kElements + lane, sum);
  }
  return expected;
}

}  // namespace

absl::StatusOr<SelfTest> WarpSelfTest(const writer::Lowering& lowering) {
  // Small enough for f16 to hold the first product exactly.
  HostTensor input(DataType::kF16, {kWarpSide, kWarpSide});
  for (int64_t i = 0; i < input.elements(); ++i) input.Set(i, static_cast<double>(i * i % 37 % 5));
  SelfTest test{.expected = ExpectedOfWarp(input)};
  writer::LaunchWriter w("warp_self_test", lowering);
  w.RequireLocalSize({writer::kWarp, 1, 1});
  const Array in = w.Tensor({"input", input.info()}, Access::kRead).array();
  const writer::TensorArgument out = w.Tensor({"result", test.expected.info()}, Access::kWrite);
  WriteWarpProducts(w, in, out);
  WriteLaneSums(w, in, out);
  TESSERA_ASSIGN_OR_RETURN(Launch launch, w.FinishLaunch(Window::Of({writer::kWarp})));
  test.recipe.launches.push_back(std::move(launch));
  test.recipe.temporaries = {{"input", input.info(), true, input},
                             {"result", test.expected.info(), true}};
  return test;
}

std::optional<SelfTest> HopperSelfTest(const DeviceInfo& device) {
  if (device.nvidia_compute_capability != 90) return std::nullopt;
  HostTensor input(DataType::kF16, {1, kSide, kSide});
  for (int64_t i = 0; i < input.elements(); ++i) input.Set(i, static_cast<double>(i * i % 13 - 6));
  SelfTest test{.expected = HostTensor(DataType::kF32, {kSide, kSide})};
  for (int64_t i = 0; i < test.expected.elements(); ++i) {
    double sum = 0;
    for (int k = 0; k < kSide; ++k) {
      sum += input.Get(i / kSide * kSide + k) * input.Get(i % kSide * kSide + k);
    }
    test.expected.Set(i, kStages * sum);
  }
  const TensorView input_view{"input", input.info()};
  const TensorView result_view{"result", test.expected.info()};
  test.recipe.temporaries = {{"input", input_view.info, true, std::move(input)},
                             {"result", result_view.info, true}};
  if (!AddProduct(test.recipe, input_view, result_view).ok()) return std::nullopt;
  return test;
}

}  // namespace tessera
