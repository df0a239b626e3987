#include "cl/writer/sampler.h"

#include <algorithm>
#include <numeric>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "cl/writer/builder.h"
#include "cl/writer/lowering.h"

namespace tessera::writer {
namespace {

using absl::StrCat;
using enum DataType;

// What is wrong with the caller's request. Empty if nothing is.
std::string FindMistake(const TensorType& type, const Sampling& sampling,
                        const std::vector<Tile>& coordinates, int columns) {
  if (std::ssize(coordinates) != type.rank) {
    return StrCat("its rank is ", type.rank, " but it got ", coordinates.size(), " coordinates");
  }
  if (std::ssize(sampling.borders) != type.rank) {
    return StrCat("its rank is ", type.rank, " but it got ", sampling.borders.size(), " borders");
  }
  const bool has_axis = sampling.axis >= 0 && sampling.axis < type.rank;
  if (columns < 1 || (columns > 1 && !has_axis)) {
    return StrCat("it has no rows of ", columns, " along axis ", sampling.axis);
  }
  if (sampling.tail == Tail::kShiftInwards && has_axis &&
      sampling.borders[sampling.axis] != Border::kNone) {
    return "an axis whose tail shifts inwards cannot have a border";
  }
  if (sampling.constant && sampling.constant->ok() && !sampling.constant->scalar()) {
    return StrCat("the constant must be a scalar, not ", sampling.constant->Describe());
  }
  int rows = 1;
  for (const Tile& coordinate : coordinates) rows = std::max(rows, coordinate.rows());
  for (const Tile& coordinate : coordinates) {
    if (!coordinate.ok()) return coordinate.error();
    if (!IsInteger(coordinate.dtype()) || !coordinate.BroadcastTo(rows, 1).ok()) {
      return StrCat("a coordinate must be an integer scalar or a column of ", rows, ", not ",
                    coordinate.Describe());
    }
  }
  return "";
}

}  // namespace

struct Sampler::Place {
  Address address;
  Tile inside = true;
  Tile column = 0;  // In a row of several elements, the first's coordinate, not yet in `address`.
};

struct Sampler::Piece {
  Address address;
  int first = 0;
  int count = 1;
  int alignment = 1;
  Tile inside = true;           // For each element, in a pixel that may pass the end.
  std::optional<Tile> only_if;  // Of a whole row that is read from a buffer.
};

Tile Positions(const Tile& first, int count, const Tile& step) {
  std::vector<Tile> positions;
  for (int i = 0; i < count; ++i) positions.push_back(i == 0 ? first : first + step * i);
  return Tile::JoinRows(positions);
}

Sampler::Sampler(TensorArgument tensor, Sampling sampling)
    : tensor_(std::move(tensor)), sampling_(std::move(sampling)) {
  const int rank = tensor_.type().rank;
  if (sampling_.axis < 0) sampling_.axis += rank;
  if (sampling_.borders.empty()) sampling_.borders.assign(std::max(rank, 0), Border::kNone);
}

Border Sampler::BorderOf(int axis, Access access) const {
  const Border border = sampling_.borders[axis];
  return border == Border::kClamp && access == Access::kWrite ? Border::kConstant : border;
}

// As unsigned numbers, coordinates before the start are also past the end, and sums cannot
// overflow.
Tile Sampler::Inside(int axis, const Tile& coordinate, int offset) const {
  return Cast(coordinate, kU32) + offset < Cast(tensor_.Dim(axis), kU32);
}

Sampler::Place Sampler::Advance(Place place, int axis, const Tile& coordinate, int columns,
                                Access access) const {
  KernelWriter& w = tensor_.writer();
  const std::string name = StrCat(tensor_.name(), "_index", axis);
  // Saturation keeps a wide coordinate that is outside from wrapping to the inside.
  Tile index = w.Let(name, SaturateCast(coordinate, kS32));
  if (columns > 1 && axis == sampling_.axis) {
    const bool shifts = sampling_.tail == Tail::kShiftInwards;
    place.column = shifts ? w.Let(name, Min(index, tensor_.Dim(axis) - columns)) : index;
    return place;
  }
  const Border border = BorderOf(axis, access);
  if (border == Border::kConstant) place.inside = place.inside && Inside(axis, index);
  if (border == Border::kClamp) index = Clamp(index, 0, tensor_.Dim(axis) - 1);
  place.address = place.address + tensor_.Distance(axis, index);
  return place;
}

std::vector<Sampler::Place> Sampler::Locate(const std::vector<Tile>& coordinates, int columns,
                                            Access access) const {
  KernelWriter& w = tensor_.writer();
  const std::string mistake = FindMistake(tensor_.type(), sampling_, coordinates, columns);
  if (!mistake.empty()) {
    w.builder().Fail(StrCat("sampling \"", tensor_.name(), "\": ", mistake));
    return {};
  }
  const auto advance = [&](Place place, bool shared, int row) {
    for (int axis = 0; axis < std::ssize(coordinates); ++axis) {
      if (coordinates[axis].scalar() != shared) continue;
      place = Advance(std::move(place), axis, coordinates[axis].Row(row), columns, access);
    }
    place.address = Let(w, StrCat(tensor_.name(), "_at"), place.address);
    place.inside = w.Let(StrCat(tensor_.name(), "_inside"), place.inside);
    return place;
  };
  const Place shared = advance({tensor_.Origin()}, true, 0);
  int rows = 1;
  for (const Tile& coordinate : coordinates) rows = std::max(rows, coordinate.rows());
  std::vector<Place> places;
  places.reserve(rows);
  for (int row = 0; row < rows; ++row) places.push_back(advance(shared, false, row));
  return places;
}

void Sampler::Walk(const Place& place, int columns, int alignment, Access access,
                   const Move& move) const {
  KernelWriter& w = tensor_.writer();
  if (columns == 1) return w.If(place.inside, [&] { move({place.address}); });

  const TensorType& type = tensor_.type();
  const int axis = sampling_.axis;
  const Tile& column = place.column;
  const auto at = [&](const Tile& index) { return place.address + tensor_.Distance(axis, index); };
  const bool as_vector = tensor_.contiguous(axis);
  const int row_alignment = type.storage == Storage::kImage2d ? kPixelLanes : type.alignment;
  const bool aligned = as_vector && sampling_.tail != Tail::kShiftInwards;
  const int known = aligned ? std::gcd(alignment, row_alignment) : 1;
  const auto move_whole = [&] {
    if (as_vector) return move({at(column), 0, columns, known});
    for (int i = 0; i < columns; ++i) move({at(column + i), i});
  };

  const Border border = BorderOf(axis, access);
  if (border != Border::kClamp && sampling_.tail != Tail::kGuard) {
    const Tile inside =
        border == Border::kNone ? place.inside : place.inside && Inside(axis, column);
    const bool loads_vector = as_vector && access == Access::kRead &&
                              type.storage == Storage::kBuffer && type.access != Access::kWrite;
    if (!loads_vector || inside.AsInteger()) return w.If(inside, move_whole);
    return move({at(column), 0, columns, known, true, inside});
  }
  const Tile dim = tensor_.Dim(axis);
  const auto move_clamped = [&] {
    const Tile near = w.Let(StrCat(tensor_.name(), "_near"), Clamp(column, -columns, dim));
    for (int i = 0; i < columns; ++i) move({at(Clamp(near + i, 0, dim - 1)), i});
  };
  const auto move_guarded = [&] {
    const bool pixels = access == Access::kWrite && type.storage != Storage::kBuffer;
    const int unit = pixels ? std::gcd(columns, kPixelLanes) : 1;
    for (int i = 0; i < columns; i += unit) {
      std::vector<Tile> inside = {true};
      for (int lane = 1; lane < unit; ++lane) inside.push_back(Inside(axis, column, i + lane));
      w.If(Inside(axis, column, i), [&] {
        move({at(column + i), i, unit, std::gcd(known, unit), Tile::JoinColumns(inside)});
      });
    }
  };
  const Tile starts_inside = border == Border::kNone ? Tile(true) : column >= 0;
  w.If(place.inside, [&] {
    w.If(starts_inside && column <= dim - columns, move_whole,
         [&] { border == Border::kClamp ? move_clamped() : move_guarded(); });
  });
}

Tile Sampler::Load(const std::vector<Tile>& coordinates, int columns, int alignment) const {
  const DataType type = ValueType(tensor_.type().dtype);
  const Tile outside = sampling_.constant.value_or(Tile::Integer(type, 0)).Expect(type);
  std::vector<Tile> rows;
  for (const Place& place : Locate(coordinates, columns, Access::kRead)) {
    const Tile row =
        tensor_.writer().Var(StrCat(tensor_.name(), "_row"), outside.BroadcastTo(1, columns));
    Walk(place, columns, alignment, Access::kRead, [&](const Piece& piece) {
      row.Columns(piece.first, piece.count)
          .Assign(piece.only_if
                      ? tensor_.LoadOr(piece.address, piece.count, piece.alignment, *piece.only_if,
                                       sampling_.constant ? std::optional(outside) : std::nullopt)
                      : tensor_.Load(piece.address, piece.count, piece.alignment));
    });
    rows.push_back(row);
  }
  return Tile::JoinRows(rows);
}

void Sampler::Store(const std::vector<Tile>& coordinates, const Tile& values, int alignment) const {
  KernelWriter& w = tensor_.writer();
  if (!w.Accept(values)) return;
  const std::vector<Place> places = Locate(coordinates, values.columns(), Access::kWrite);
  if (values.rows() != std::ssize(places)) {
    return w.builder().Fail(StrCat("sampling \"", tensor_.name(), "\": the coordinates name ",
                                   places.size(), " rows, but the values are ", values.Describe()));
  }
  const Tile named = w.Let(StrCat(tensor_.name(), "_row"), values);
  for (int row = 0; row < values.rows(); ++row) {
    Walk(places[row], values.columns(), alignment, Access::kWrite, [&](const Piece& piece) {
      const Tile part = named.scalar() ? named : named.Slice(row, piece.first, 1, piece.count);
      tensor_.Store(piece.address, piece.inside.scalar() ? part : Select(piece.inside, part, 0),
                    piece.alignment);
    });
  }
}

}  // namespace tessera::writer
