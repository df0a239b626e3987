#include "cl/ops/recurrent/gate_product.h"

#include <algorithm>
#include <vector>

#include "cl/kernels/generators/vector_access.h"
#include "cl/targets/profile.h"
#include "cl/writer/divisor.h"
#include "cl/writer/reduction.h"
#include "core/math.h"

namespace tessera::recurrent {
namespace {

using writer::Address;
using writer::KernelWriter;
using writer::Tile;

// Some rows of a tensor whose last axis is the depth.
struct DepthRows {
  std::vector<Tile> Load(const Tile& depth, bool whole_run) const {
    const Address along = access.Distance(access.info().rank() - 1, depth);
    std::vector<Tile> values;
    values.reserve(starts.size());
    for (const Address& start : starts)
      values.push_back(whole_run ? access.Load(start + along)
                                 : access.tensor().Load(start + along, 1));
    return values;
  }

  VectorAccess access;
  std::vector<Address> starts;
};

// Each pair of rows has a row of `sums`, which has one column or as many as a run.
void AddRunProducts(const Tile& sums, const std::vector<Tile>& a, const std::vector<Tile>& b) {
  const int width = std::min(sums.columns(), a[0].columns());
  for (int first = 0; first < a[0].columns(); first += width) {
    int pair = 0;
    for (const Tile& left : a) {
      for (const Tile& right : b) {
        const Tile sum = sums.Slice(pair++, 0, 1, width);
        sum.Assign(MultiplyAdd(left.Columns(first, width), right.Columns(first, width), sum));
      }
    }
  }
}

}  // namespace

GateSums::GateSums(const DeviceInfo& device, writer::LaunchWriter& w, const LayerSchedule& s,
                   const std::string& name, int64_t units, const GateProduct& product,
                   const Tile& which)
    : block_(s.Block(units)),
      first_gate_(product.first_gate),
      gates_(product.gates),
      sums_(writer::Array::Local(w, "sums", DataType::kF32, int64_t{s.rows} * gates_ * block_)) {
  // A CPU keeps whole vectors of partial sums.
  const bool serial = ProfileOf(device).serial_work_items;
  const int run = !serial                              ? 16 / SizeOf(product.matrix.info.dtype)
                  : device.preferred_float_width >= 16 ? 16
                                                       : 8;
  const int rank = product.vectors.info.rank();
  DepthRows vectors = {{w, name + "_vectors", product.vectors, Access::kRead, {rank - 1, run}}};
  const VectorAccess matrix(w, name + "_matrix", product.matrix, Access::kRead, {1, run});
  for (int row = 0; row < s.rows; ++row) {
    Coordinates at = {
        Min(KernelWriter::GroupId(1) * s.rows + row, vectors.access.Dim(rank - 2) - 1)};
    if (rank == 3) at.insert(at.begin(), which);
    vectors.starts.push_back(Let(w, "vector", vectors.access.AddressOf(at)));
  }

  const Tile thread = s.threads > 1 ? KernelWriter::LocalId(0) : 0;
  const Tile lane = w.Let("lane", writer::Remainder(thread, s.lanes));
  const Tile size = w.IntScalar(name + "_units", units);
  const Tile in_runs = w.Let("in_runs", matrix.Dim(1) & -run);
  const int teams = s.threads / s.lanes;
  const Tile passes =
      w.IntScalar(name + "_passes", CeilDiv(std::min<int64_t>(block_, units), teams));
  w.For("pass", {.end = passes, .unroll = 1}, [&](const Tile& pass) {
    const Tile offset = w.Let("offset", pass * teams + writer::Quotient(thread, s.lanes));
    const Tile unit = w.Let("unit", Min(KernelWriter::GroupId(0) * block_ + offset, size - 1));
    DepthRows rows = {matrix};
    for (int gate = first_gate_; gate < first_gate_ + gates_; ++gate)
      rows.starts.push_back(Let(w, "weights", matrix.AddressOf({gate * size + unit})));

    Tile sums = w.Var("sum", Tile::Constant(DataType::kF32, 0, s.rows * gates_, serial ? run : 1));
    const auto add = [&](const Tile& depth, bool whole_run) {
      const std::vector<Tile> a = vectors.Load(depth, whole_run);
      AddRunProducts(sums, a, rows.Load(depth, whole_run));
    };
    w.For("depth", {lane * run, in_runs, s.lanes * run, serial ? 1 : (s.rows > 2 ? 2 : 4)},
          [&](const Tile& depth) { add(depth, true); });
    for (int half = sums.columns() / 2; half > 0; half /= 2)
      sums = w.Var("half", sums.Columns(0, half) + sums.Columns(half, half));
    w.For("depth", {in_runs + lane, matrix.Dim(1), s.lanes, 1},
          [&](const Tile& depth) { add(depth, false); });

    const Tile totals = writer::GroupSum(w, sums, s.lanes);
    w.If(lane == 0 && offset < block_, [&] {
      for (int pair = 0; pair < totals.rows(); ++pair)
        sums_.Store(pair * block_ + offset, totals.Row(pair));
    });
  });
}

}  // namespace tessera::recurrent
