#include "cl/kernels/generators/row_kernel.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "cl/kernels/long_sum.h"
#include "cl/targets/profile.h"
#include "cl/writer/divisor.h"
#include "cl/writer/reduction.h"

namespace tessera {
namespace {

using writer::Tile;

// A longer chain of steps is cut into blocks of this length, which bounds its error.
constexpr int kLongestChain = 1024;
// The same for plain sums, whose blocks are added with compensation and so may be short.
constexpr int kLongestSum = 256;
constexpr int kSumBlock = 64;
constexpr int kManyRuns = 512;  // Of a row that repays a work-group of its own.
// The bytes that a work-item should have in flight.
constexpr int kBytesInFlight = 64;

}  // namespace

Rows Rows::Of(const Views& views, const std::function<bool(int axis)>& is_column) {
  Rows result{views};
  int index = 0;
  for (const Axis& axis : AxesOf(views))
    (is_column(index++) ? result.columns : result.rows).push_back(axis);
  for (Axes* axes : {&result.rows, &result.columns})
    *axes = Merged(InMemoryOrder(*axes, 0), views.size());
  return result;
}

Rows::Counts Rows::InRunsOf(int most) const {
  const bool across = runs_across();
  const int64_t width = std::gcd((across ? rows : columns).back().size, most);
  return {.width = width,
          .rows = std::max<int64_t>(CountOf(rows) / (across ? width : 1), 1),
          .runs = CountOf(columns) / (across ? 1 : width)};
}

bool Rows::runs_across() const {
  const auto contiguous = [](const Axis& axis) { return axis.size > 1 && axis.strides[0] == 1; };
  return contiguous(rows.back()) && !contiguous(columns.back());
}

writer::Address RowKernel::Row::At(const Place& place) const {
  Address address = start;
  int axis = first_column_axis;
  for (const Tile& coordinate : place.coordinates)
    address = address + runs.Distance(axis++, coordinate);
  return address;
}

RowKernel::RowKernel(RecipeWriter& r, absl::string_view name, const Rows& rows,
                     const RowSchedule& schedule, int state_bytes)
    : LaunchWriter(name, r.lowering()),
      r_(r),
      s_(schedule),
      across_(rows.runs_across()),
      row_extents_(SizesOf(rows.rows)),
      column_extents_(SizesOf(rows.columns)) {
  int64_t& run_extent = across_ ? row_extents_.back() : column_extents_.back();
  run_ = {static_cast<int>(row_extents_.size() + (across_ ? 0 : column_extents_.size())) - 1,
          static_cast<int>(std::gcd(run_extent, s_.width))};
  run_extent /= run_.width;
  const int64_t runs = SaturatingProduct(column_extents_);
  slice_runs_ = std::max<int64_t>(RoundUp(CeilDiv(runs, s_.split), s_.lanes), 1);
  slices_ = std::max<int64_t>(CeilDiv(runs, slice_runs_), 1);
  if (s_.held != 0 && slice_runs_ / s_.lanes * run_.width > kMostHeld) {
    r.Check(InvalidArgument("held needs at most ", kMostHeld, " elements of a row in each lane"));
    s_.held = 0;
  }

  const DeviceInfo& device = r.device();
  threads_ = std::max(
      s_.lanes, std::min(ProfileOf(device).rows.group_size,
                         static_cast<int>(std::bit_floor<unsigned>(device.max_work_group_size))));
  // On a CPU the group's spare work-items would repeat a long row, while other cores are idle.
  if (ProfileOf(device).serial_work_items && slice_runs_ >= kManyRuns) threads_ = s_.lanes;
  const int size = SizeOf(rows.views[0].info.dtype);
  unroll_ = ProfileOf(device).serial_work_items
                ? 4
                : std::clamp(kBytesInFlight / (run_.width * size), 4, 8);
  // Across rows, neighbouring work-items take neighbouring rows, if their states fit local memory.
  const int64_t room = std::min<int64_t>(
      device.local_memory_bytes / (run_.width * std::max({8, 2 * size, state_bytes})),
      device.max_work_group_size);
  lanes_apart_ = across_ && s_.lanes > 1 && threads_ <= room;
  if (lanes_apart_)
    threads_ = std::max(threads_,
                        static_cast<int>(std::bit_floor<uint64_t>(std::min<int64_t>(
                            {room, 512, s_.lanes * std::min<int64_t>(row_extents_.back(), 8)}))));
  r.CheckGroup(threads_);
  const int group_rows = threads_ / s_.lanes;
  RequireLocalSize({threads_, 1, 1});
  lane_ = Let("lane", lanes_apart_ ? writer::Quotient(LocalId(0), group_rows)
                                   : writer::Remainder(LocalId(0), s_.lanes));
  const Tile wanted =
      Let("wanted_row",
          GroupId(0) * group_rows + (lanes_apart_ ? writer::Remainder(LocalId(0), group_rows)
                                                  : writer::Quotient(LocalId(0), s_.lanes)));
  const Tile row_count = IntScalar("rows", SaturatingProduct(row_extents_));
  in_range_ = Let("in_range", wanted < row_count);
  row_ = Decompose(*this, "row_extent", Let("row", Min(wanted, row_count - 1)), row_extents_);
  if (across_) row_.back() = row_.back() * run_.width;
  end_ = IntScalar("runs", runs);
  if (s_.split > 1) {
    const Tile length = IntScalar("slice_runs", slice_runs_);
    begin_ = Let("begin", GroupId(1) * length);
    end_ = Let("end", begin_ + Min(length, end_ - begin_));
  }
}

RowKernel::Row RowKernel::Whole(const std::string& name, const TensorView& view, Access access) {
  const VectorAccess runs(*this, name, view, access, run_);
  return {runs, writer::Let(*this, name + "_start", runs.AddressOf(row_)),
          static_cast<int>(row_.size())};
}

RowKernel::Row RowKernel::PerRow(const std::string& name, const TensorView& view, Access access) {
  const VectorAccess runs(*this, name, view, access, across_ ? run_ : VectorShape());
  return {runs, runs.AddressOf(row_), static_cast<int>(row_.size())};
}

RowKernel::Place RowKernel::PlaceOf(const Tile& run) {
  const int step = across_ ? 1 : run_.width;
  Place place{Decompose(*this, "column_extent", run, column_extents_), run * step};
  place.coordinates.back() = place.coordinates.back() * step;
  return place;
}

Tile RowKernel::PositionsOf(const Place& place) const {
  if (across_) return place.first;
  std::vector<double> offsets(run_.width);
  std::iota(offsets.begin(), offsets.end(), 0);
  return place.first + Tile::Constant(DataType::kS32, {offsets});
}

void RowKernel::ForEach(const std::function<void(const Place&)>& body) {
  if (s_.held == 0)
    return For("run", {begin_ + lane_, end_, s_.lanes, unroll_},
               [&](const Tile& run) { body(PlaceOf(run)); });
  const auto count = static_cast<int>(slice_runs_ / s_.lanes);
  for (int i = 0; i < count; ++i) {
    // Only the last run can pass the end.
    const bool ragged = i == count - 1 && s_.lanes > 1;
    const Tile run = lane_ + i * s_.lanes;
    Place place = PlaceOf(Let("run", ragged ? Min(run, end_ - 1) : run));
    place.valid = ragged ? run < end_ : Tile(true);
    place.number = i;
    body(place);
  }
}

Tile RowKernel::Fold(const Reducer& reducer, const std::function<Tile(const Place&)>& state_of) {
  const Tile identity = reducer.identity.BroadcastTo(reducer.identity.rows(), run_.width);
  const auto combine = [&](const Tile& a, const Tile& b) { return reducer.combine(*this, a, b); };
  const auto add_runs = [&](const Tile& total) {
    ForEach([&](const Place& place) {
      const Tile state = state_of(place);
      const bool counts = reducer.idempotent || place.valid.AsInteger() == 1;
      const Tile next = Let("state", counts ? state : Select(place.valid, state, identity));
      total.Assign(reducer.advance ? reducer.advance(*this, total, next) : combine(total, next));
    });
  };
  Tile total = Var("folded", identity);
  // On a CPU one work-item sums a whole row, and loops cost little, so it always sums in blocks.
  const bool serial =
      reducer.additive && ProfileOf(r_.device()).serial_work_items && s_.lanes == 1 && s_.held == 0;
  const int64_t longest = reducer.additive ? kLongestSum : kLongestChain;
  if (!serial && (reducer.idempotent || slice_runs_ <= longest * s_.lanes)) {
    add_runs(total);
  } else {
    const int span = (reducer.additive ? kSumBlock : kLongestChain) * s_.lanes;
    const Tile part = Var("part", identity);
    const auto [begin, end] = std::pair(begin_, end_);
    For("block", {.end = IntScalar("blocks", CeilDiv(slice_runs_, span)), .unroll = 1},
        [&, begin = begin, end = end](const Tile& block) {
          begin_ = Let("block_begin", begin + Min(block * span, end - begin));
          end_ = Let("block_end", begin_ + Min(span, end - begin_));
          add_runs(part);
          if (reducer.additive) return FlushPartialSum(*this, part, total);
          total.Assign(combine(total, part));
          part.Assign(identity);
        });
    begin_ = begin;
    end_ = end;
  }
  for (int half = across_ ? 0 : run_.width / 2; half > 0; half /= 2) {
    total = Let("half", combine(total.Columns(0, half), total.Columns(half, half)));
  }
  return Let("folded", (lanes_apart_ ? writer::GroupReduceApart : writer::GroupReduce)(
                           *this, total, s_.lanes, combine));
}

void RowKernel::End() {
  r_.Add(FinishLaunch(Window::Of(
      {CeilDiv(SaturatingProduct(row_extents_), threads_ / s_.lanes) * threads_, slices_})));
}

}  // namespace tessera
