#include "cl/kernels/generators/rows.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <numeric>
#include <variant>
#include <vector>

#include "cl/kernels/generators/vector_access.h"
#include "cl/targets/profile.h"

namespace tessera {
namespace {

bool IsContiguous(const Axis& axis) { return axis.size > 1 && axis.strides[0] == 1; }

// A CPU loads vectors at any address, and is slow at all that is not a vector.
void SuitCpu(const Rows& rows, RowSchedule& s) {
  constexpr int64_t kWorthALaunch = 1 << 16;
  const int64_t length = CountOf(rows.columns);
  const int64_t elements = CountOf(rows.rows) * length;
  if (elements >= kWorthALaunch && rows.rows.back().size >= s.width && rows.IsShort(0) &&
      length < 2 * s.width && length % 8 != 0)
    s.across = 1;
  const Rows::Runs runs = rows.InRuns(s);
  if (runs.across) s.width = FloorPower(rows.rows.back().size, s.width);
  const bool wanted = runs.across
                          ? elements >= kWorthALaunch
                          : rows.columns.back().size > (rows.columns.size() > 1 ? 2 : 1) * s.width;
  s.ragged = wanted && runs.width < (length < 16 * s.width ? 8 : s.width) ? 1 : 0;
}

// The rows for a work-item to take from local memory, or 0 if they are too long or too few.
int StagedRows(const Rows& rows, const DeviceInfo& device) {
  constexpr int64_t kMostBytes = 32768;  // Several groups must fit a compute unit.
  const auto& tiling = ProfileOf(device).contraction;
  const bool fast_local_memory = std::holds_alternative<gemm_tiling::LocalMemory>(tiling) ||
                                 std::holds_alternative<gemm_tiling::CostModel>(tiling);
  const int threads = RowGroupSize(device);
  const int64_t bytes = threads * CountOf(rows.columns) * SizeOf(rows.views[0].info.dtype);
  const int64_t groups = CountOf(rows.rows) / threads / device.compute_units;
  if (!fast_local_memory || groups == 0 || bytes > std::min(kMostBytes, device.local_memory_bytes))
    return 0;
  return FloorPower(std::min(kMostBytes / 2, device.local_memory_bytes) / bytes,
                    std::min<int64_t>(groups / 8, 32));
}

}  // namespace

std::vector<Parameter<RowSchedule>> RowSchedule::Parameters() {
  return {
      {"lanes", &RowSchedule::lanes, 1, 1024, true}, {"width", &RowSchedule::width, 1, 16, true},
      {"split", &RowSchedule::split, 1, 65536},      {"ragged", &RowSchedule::ragged, 0, 1},
      {"across", &RowSchedule::across, 0, 1},        {"staged", &RowSchedule::staged, 0, 32}};
}

Rows Rows::Of(const Views& views, const std::function<bool(int axis)>& is_column) {
  Rows result{views};
  int index = 0;
  for (const Axis& axis : AxesOf(views))
    (is_column(index++) ? result.columns : result.rows).push_back(axis);
  for (Axes* axes : {&result.rows, &result.columns})
    *axes = Merged(InMemoryOrder(*axes, 0), views.size());
  return result;
}

Rows::Runs Rows::InRuns(const RowSchedule& s) const {
  Runs r{.across = (s.across != 0 && IsShort(0)) ||
                   (IsContiguous(rows.back()) && !IsContiguous(columns.back()))};
  const int64_t extent = (r.across ? rows : columns).back().size;
  const bool ragged = s.ragged != 0 && s.staged == 0 && s.width > 1 && extent >= s.width;
  r.edges = ragged && !r.across && columns.size() == 1 && IsContiguous(columns.back());
  r.width = r.edges || (ragged && r.across) ? s.width : static_cast<int>(std::gcd(extent, s.width));
  r.rows = std::max<int64_t>(CountOf(rows) / (r.across ? r.width : 1), 1);
  r.runs = CountOf(columns) / (r.across ? 1 : r.width);
  return r;
}

bool Rows::IsPacked(size_t view) const {
  const TensorInfo& info = views[view].info;
  const Axes axes = Joined(rows, columns);
  int64_t length = 1;
  for (size_t i = axes.size(); i-- > 0; length *= axes[i].size) {
    if (axes[i].size > 1 && axes[i].strides[view] != length) return false;
  }
  return length > 0 && length <= kMostMerged && info.dtype == views[0].info.dtype &&
         info.base_alignment >= 16 && info.offset * SizeOf(info.dtype) % 16 == 0;
}

bool Rows::IsShort(size_t view) const {
  constexpr int64_t kLongest = 32;
  const Axis& row = columns.back();
  return columns.size() == 1 && row.size > 1 && row.size <= kLongest && row.strides[view] == 1 &&
         rows.back().strides[view] == row.size;
}

std::vector<Rows> Rows::Cut(const RowSchedule& s) const {
  const Runs runs = InRuns(s);
  const int64_t left = rows.back().size % runs.width;
  if (!runs.across || left == 0) return {*this};
  Rows whole = *this;
  Rows rest = *this;
  whole.rows.back().size -= left;
  rest.rows.back().size = left;
  for (size_t i = 0; i < views.size(); ++i) {
    if (views[i].info.elements() > 0)
      rest.views[i].info.offset += whole.rows.back().size * rows.back().strides[i];
  }
  return {whole, rest};
}

RowSchedule ChooseRuns(const Rows& rows, const DeviceInfo& device, size_t dst) {
  const TensorInfo& src = rows.views[0].info;
  RowSchedule s{.width = RunWidth(device, src.dtype)};
  if (ProfileOf(device).serial_work_items) {
    SuitCpu(rows, s);
    return s;
  }
  const Rows::Runs runs = rows.InRuns(s);
  if (runs.across) return s;
  if (runs.width < s.width && rows.IsPacked(0) && rows.IsPacked(dst))
    s.staged = StagedRows(rows, device);
  const int aligned = std::min(runs.width, TensorType::Of(src, Access::kRead).alignment);
  if (s.staged == 0 && aligned * SizeOf(src.dtype) < 8 && src.base_alignment >= 16 &&
      rows.columns.size() == 1 && rows.columns[0].size >= int64_t{16} * s.width)
    s.ragged = 1;
  return s;
}

int RowGroupSize(const DeviceInfo& device) {
  return FloorPower(device.max_work_group_size, ProfileOf(device).rows.group_size);
}

int FloorPower(int64_t value, int64_t most) {
  return static_cast<int>(std::bit_floor<uint64_t>(std::max<int64_t>(std::min(value, most), 1)));
}

}  // namespace tessera
