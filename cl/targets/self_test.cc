#include "cl/targets/self_test.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "cl/writer/launch_writer.h"
#include "cl/writer/reduction.h"
#include "core/status.h"

namespace tessera {
namespace {

using writer::Array;
using writer::KernelWriter;
using writer::Tile;

constexpr int kSkippedPiece = 5;  // It is copied as zeros.

// The input is a square matrix of the atom's m rows. Each lane takes a piece of this many elements.
int PieceOf(const writer::MmaAtom& atom) { return atom.m * atom.m / atom.subgroup_width; }

// The result's first rows are m * transpose(m) * m, where m is the copy of the input.
void WriteSubgroupProducts(KernelWriter& w, const Array& input,
                           const writer::TensorArgument& result) {
  const writer::Lowering& lowering = w.lowering();
  const writer::MmaAtom& atom = lowering.atom();
  const int piece = PieceOf(atom);
  const Tile lane = w.Let("lane", KernelWriter::LocalId(0));
  const writer::LocalMatrix matrix{
      Array::Local(w, "matrix", DataType::kF16, int64_t{atom.m} * atom.m,
                   writer::LocalMatrix::kAlignmentBytes),
      atom.m};
  lowering.StartCopy(
      matrix.array,
      w.Let("piece", matrix.IndexOf(lane / (atom.m / piece), lane % (atom.m / piece) * piece)),
      input, lane * piece, piece, lane != kSkippedPiece);
  lowering.CommitCopies(w);
  lowering.WaitForCopies(w, 0);
  w.Barrier();
  const Tile zeros = atom.ZeroSums(DataType::kF32, atom.m, atom.m);
  const Tile square = w.Var("square", zeros);
  lowering.IssueMma(w, {square, matrix, matrix, 0});
  const Tile cube = w.Var("cube", zeros);
  lowering.IssueChainedMma(w, {cube, lowering.SumsToOperand(w, square, DataType::kF16), matrix});
  StoreFragments(result, cube);
}

// In the last rows each lane leaves the sum of squares of its neighbour's first four elements,
// plus the subgroup's sum of 2 to the greater of each lane's first two.
void WriteLaneSums(KernelWriter& w, const Array& input, const writer::TensorArgument& result) {
  const writer::Lowering& lowering = w.lowering();
  const writer::MmaAtom& atom = lowering.atom();
  const int piece = PieceOf(atom);
  const Tile lane = w.Let("lane", KernelWriter::LocalId(0));
  const Tile own = w.Let("own", input.Load(lane * piece, piece, piece));
  const Tile greater = lowering.MinOrMax(w, own.Column(0), own.Column(1), /*greatest=*/true);
  const Tile powers = writer::GroupSum(w, w.Let("power", RoundToEven(lowering.Exp2(w, greater))),
                                       atom.subgroup_width);
  const Array bytes = Array::Local(w, "bytes", DataType::kU8, int64_t{4} * atom.subgroup_width);
  bytes.Store(lane * 4, Cast(Cast(own.Columns(0, 4), DataType::kS32), DataType::kU8), 4);
  lowering.SyncSubgroup(w);
  const Tile word = w.Let("word", bytes.LoadAs(DataType::kU32, (lane ^ 1) * 4, 1, 4));
  const Tile squares = lowering.DotAccumulate(w, w.Var("none", Tile::Integer(DataType::kU32, 0)),
                                              word, DataType::kU8, word, DataType::kU8);
  result.Store(result.AddressOf({atom.m + lane / atom.m, lane % atom.m}),
               powers + Cast(squares, DataType::kF32));
}

HostTensor ExpectedOfSubgroup(const writer::MmaAtom& atom, const HostTensor& input) {
  const int piece = PieceOf(atom);
  HostTensor expected(DataType::kF32, {atom.m + atom.subgroup_width / atom.m, atom.m});
  const auto m = [&](int row, int column) {
    const int index = row * atom.m + column;
    return index / piece == kSkippedPiece ? 0 : input.Get(index);
  };
  const int elements = atom.m * atom.m;
  for (int i = 0; i < elements; ++i) {
    double sum = 0;
    for (int j = 0; j < atom.m; ++j) {
      for (int k = 0; k < atom.m; ++k) sum += m(i / atom.m, k) * m(j, k) * m(j, i % atom.m);
    }
    expected.Set(i, sum);
  }
  double powers = 0;
  for (int i = 0; i < elements; i += piece)
    powers += std::exp2(std::max(input.Get(i), input.Get(i + 1)));
  for (int lane = 0; lane < atom.subgroup_width; ++lane) {
    double sum = powers;
    for (int i = 0; i < 4; ++i) sum += std::pow(input.Get((lane ^ 1) * piece + i), 2);
    expected.Set(elements + lane, sum);
  }
  return expected;
}

}  // namespace

absl::StatusOr<SelfTest> SubgroupSelfTest(const writer::Lowering& lowering) {
  const writer::MmaAtom& atom = lowering.atom();
  // Small enough for f16 to hold the first product exactly.
  HostTensor input(DataType::kF16, {atom.m, atom.m});
  for (int64_t i = 0; i < input.elements(); ++i) input.Set(i, static_cast<double>(i * i % 37 % 5));
  SelfTest test{.expected = ExpectedOfSubgroup(atom, input)};
  writer::LaunchWriter w("warp_self_test", lowering);
  w.RequireLocalSize({atom.subgroup_width, 1, 1});
  const Array in = w.Tensor({"input", input.info()}, Access::kRead).array();
  const writer::TensorArgument out = w.Tensor({"result", test.expected.info()}, Access::kWrite);
  WriteSubgroupProducts(w, in, out);
  WriteLaneSums(w, in, out);
  TESSERA_ASSIGN_OR_RETURN(Launch launch, w.FinishLaunch(Window::Of({atom.subgroup_width})));
  test.recipe.launches.push_back(std::move(launch));
  test.recipe.temporaries = {{"input", input.info(), true, input},
                             {"result", test.expected.info(), true}};
  return test;
}

void StoreFragments(const writer::TensorArgument& result, const Tile& sum) {
  const writer::MmaAtom& atom = result.writer().lowering().atom();
  const writer::LaneMap& map = atom.sums;
  const Tile thread = KernelWriter::LocalId(0);
  for (int r = 0; r < sum.rows(); ++r) {
    for (int c = 0; c < sum.columns(); c += map.run) {
      const Tile row = thread / atom.subgroup_width * atom.m + r * map.row_step +
                       thread % atom.subgroup_width / map.lanes_per_row;
      const Tile column = map.ColumnOffset(c) + thread % map.lanes_per_row * map.run;
      result.Store(result.AddressOf({row, column}), sum.Slice(r, c, 1, map.run));
    }
  }
}

}  // namespace tessera
