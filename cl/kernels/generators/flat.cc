#include "cl/kernels/generators/flat.h"

#include <cstdint>
#include <functional>
#include <numeric>
#include <optional>
#include <vector>

#include "cl/targets/profile.h"

namespace tessera {
namespace {

using writer::Tile;

Dims InRuns(const Dims& shape, int first_flat, int width) {
  Dims runs(shape.begin(), shape.begin() + first_flat);
  runs.push_back(CeilDiv(SaturatingProduct({shape.begin() + first_flat, shape.end()}), width));
  return runs;
}

}  // namespace

writer::Address FlatKernel::Span::In(const VectorAccess& tensor) const {
  Coordinates moving = at;
  for (int axis = 0; axis < std::ssize(at); ++axis) {
    if (tensor.info().stride(axis) == 0) moving[axis] = 0;
  }
  return tensor.AddressOf(moving);
}

// As few axes as make whole runs, since each costs a gather a division.
int FlatKernel::FirstFlatAxis(const TensorInfo& dst, int width) {
  int axis = dst.rank() - 1;
  if (dst.stride(axis) != 1) return axis;
  for (int64_t length = dst.dim(axis); axis > 0 && length % width != 0 &&
                                       dst.stride(axis - 1) == length &&
                                       length * dst.dim(axis - 1) <= kMostMerged;) {
    length *= dst.dim(--axis);
  }
  return axis;
}

FlatKernel::FlatKernel(RecipeWriter& r, absl::string_view name, const TensorInfo& dst, int width,
                       int first_flat)
    : GridKernel(r, name, InRuns(dst.shape, first_flat, width)),
      flat_(dst.shape.begin() + first_flat, dst.shape.end()),
      width_(width),
      // A subgroup takes both ways of a branch, unless most subgroups lie within a line.
      branches_(flat_.back() >= int64_t{2} * width * ProfileOf(r.device()).subgroup_width) {}

std::optional<TensorView> FlatKernel::Flattened(const TensorView& view) const {
  TensorView flat = view;
  Dims& shape = flat.info.shape;
  Dims& strides = flat.info.strides;
  for (size_t i = 1; i < flat_.size(); ++i) {
    if (strides.end()[-2] != strides.back() * shape.back()) return std::nullopt;
    shape.end()[-2] *= shape.back();
    shape.pop_back();
    strides.erase(strides.end() - 2);
  }
  return flat;
}

void FlatKernel::ForRun(int step, const std::function<void(const Span&)>& body) {
  Span run{at(), width_, width_};
  const Tile first = run.at.back() = Let("first", at().back() * width_);
  const int64_t length = SaturatingProduct(flat_);
  if (length % width_ == 0) return body(run);
  const Tile end = IntScalar("length", length);
  If(
      first <= end - width_, [&] { body(run); },
      [&] {
        For("rest", {first, end, step, 1}, [&](const Tile& rest) {
          run.at.back() = rest;
          body({run.at, step, step});
        });
      });
}

Coordinates FlatKernel::Unflattened(const Span& run, int offset) {
  Coordinates at(run.at.begin(), run.at.end() - 1);
  for (const Tile& coordinate : Decompose(*this, "flat_extent", run.at.back() + offset, flat_))
    at.push_back(Let("at", coordinate));
  return at;
}

std::vector<Tile> FlatKernel::InPieces(const Span& run, const Coordinates& first, int piece,
                                       const Gathering& gathering) {
  // A run that is no longer than a line meets only the lines of its two ends.
  const bool two_lines = flat_.size() > 1 && flat_.back() >= run.width;
  const Coordinates last = two_lines ? Unflattened(run, run.width - piece) : first;
  std::vector<std::vector<Tile>> pieces(gathering.types.size());
  for (int offset = 0; offset < run.width; offset += piece) {
    Coordinates at = first;
    at.back() = first.back() + offset;
    if (offset > 0 && two_lines) {
      const Tile line = IntScalar("line", flat_.back());
      const Tile wraps = Let("wraps", at.back() >= line);
      at.back() = Let("at", Select(wraps, at.back() - line, at.back()));
      for (size_t axis = at.size() - flat_.size(); axis + 1 < at.size(); ++axis)
        at[axis] = Let("at", Select(wraps, last[axis], first[axis]));
    } else if (offset > 0 && flat_.size() > 1) {
      at = Unflattened(run, offset);
    }
    const std::vector<Tile> rows = gathering.load({at, piece, piece});
    for (size_t i = 0; i < rows.size(); ++i) pieces[i].push_back(rows[i]);
  }
  std::vector<Tile> rows;
  rows.reserve(pieces.size());
  for (const std::vector<Tile>& row : pieces) rows.push_back(Tile::JoinColumns(row));
  return rows;
}

std::vector<Tile> FlatKernel::Gather(const Span& run, const Gathering& gathering) {
  if (gathering.types.empty()) return {};
  const auto piece = static_cast<int>(
      std::gcd(std::gcd(gathering.grain, run.width), flat_.size() > 1 ? flat_.back() : 0));
  const Span whole{Unflattened(run, 0), run.width, piece};
  if (piece == run.width) return gathering.load(whole);

  // In variables, so that arithmetic sees whole vectors.
  std::vector<Tile> rows;
  rows.reserve(gathering.types.size());
  for (const DataType type : gathering.types)
    rows.push_back(Var("gathered", Tile::Constant(type, 0, 1, run.width)));
  const auto keep = [&](const std::vector<Tile>& values) {
    for (size_t i = 0; i < rows.size(); ++i) rows[i].Assign(values[i]);
  };
  const auto in_pieces = [&] { keep(InPieces(run, whole.at, piece, gathering)); };
  const Tile fits = branches_ ? gathering.fits(whole) : Tile(false);
  if (fits.AsInteger() == 0) {
    in_pieces();
  } else {
    If(
        fits && whole.at.back() <= IntScalar("line", flat_.back()) - run.width,
        [&] { keep(gathering.load(whole)); }, in_pieces);
  }
  return rows;
}

}  // namespace tessera
