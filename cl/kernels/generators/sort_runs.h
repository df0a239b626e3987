// The parts of sort.h: its entries, its first sorted runs, and the ways to make those on a CPU.

#ifndef TESSERA_CL_KERNELS_GENERATORS_SORT_RUNS_H_
#define TESSERA_CL_KERNELS_GENERATORS_SORT_RUNS_H_

#include <cstdint>

#include "cl/kernels/generators/sort.h"

namespace tessera {

inline writer::Tile Precedes(const writer::Tile& a, const writer::Tile& b) {
  return a.At(0, 0) > b.At(0, 0) || (a.At(0, 0) == b.At(0, 0) && a.At(0, 1) < b.At(0, 1));
}

// It follows all real entries.
inline writer::Tile PaddingEntry(DataType type) {
  return writer::Tile::JoinColumns(
      {writer::Tile::Integer(type, type == DataType::kS64 ? INT64_MIN : INT32_MIN),
       writer::Tile::Integer(type, INT32_MAX)});
}

inline writer::Tile OrPadding(const writer::Tile& real, const writer::Tile& entry) {
  return Select(real, entry, PaddingEntry(entry.dtype()));
}

inline Coordinates WithLast(Coordinates at, const writer::Tile& last) {
  at.back() = last;
  return at;
}

inline Dims WithLast(Dims shape, int64_t last) {
  shape.back() = last;
  return shape;
}

inline TensorView EntryScratch(RecipeWriter& r, DataType type, Dims shape) {
  shape.push_back(2);
  return r.Scratch("entries", type, shape);
}

// Sorts each `span` entries of a line by themselves, and keeps the first `kept` of them.
struct RunSort {
  Dims RunsShape() const { return WithLast(shape, CeilDiv(shape.back(), span)); }
  DataType type() const { return sorted.info.dtype; }

  Dims shape;            // [lines..., length]
  ElementSource source;  // It gives entries, in the order of their positions.
  int64_t span = 1;
  int64_t kept = 1;
  int bits = 32;        // As in SortKeys.
  TensorView sorted;    // The runs lie `kept` apart.
  bool sparse = false;  // As in SortKeys.
};

// A work-group for each run.
class RunKernel : public writer::LaunchWriter {
 public:
  using Tile = writer::Tile;

  RunKernel(RecipeWriter& r, absl::string_view name, const RunSort& runs, int threads);

  const Coordinates& at() const { return at_; }  // [lines..., run]
  const Tile& present() const { return present_; }
  const Tile& kept() const { return kept_; }

  // The indices count from the start of the run.
  Tile Given(const Tile& index) { return read_(WithLast(at_, Let("place", start_ + index))); }
  Tile Result(const Tile& index) const { return sorted_.Load(ResultAt(index)); }
  void SetResult(const Tile& index, const Tile& entry) const {
    sorted_.Store(ResultAt(index), entry);
  }

  void End();

 private:
  writer::Address ResultAt(const Tile& index) const {
    return results_ + sorted_.Distance(static_cast<int>(at_.size()) - 1, index);
  }

  RecipeWriter& r_;
  const RunSort& runs_;
  int threads_;
  Coordinates at_;
  Tile start_;
  Tile present_;
  Tile kept_;
  ElementReader read_;
  VectorAccess sorted_;
  writer::Address results_;
};

// The `bits` of an entry's key from `shift` on, as a digit that rises as keys fall.
writer::Tile DigitOf(writer::KernelWriter& w, const writer::Tile& entry, const writer::Tile& shift,
                     int bits);

// One work-item takes a run, as suits a CPU. The first keeps the best so far in a heap, which most
// entries never enter. The second is a radix sort, from the lowest byte to the highest.
void AddHeapSelection(RecipeWriter& r, const RunSort& runs);
void AddSerialRadixSort(RecipeWriter& r, const RunSort& runs);

}  // namespace tessera

#endif  // TESSERA_CL_KERNELS_GENERATORS_SORT_RUNS_H_
