// The iteration space of a kernel launch: start, end and step in each dimension.
//
// Dimension 0 varies fastest, and is dimension 0 of the NDRange. Work-item i of a dimension stands
// for coordinate start + i * step. The NDRange is rounded up to whole work-groups, so a kernel must
// ignore coordinates at or past the end; the writer's WindowCoordinate does.

#ifndef TESSERA_CL_ABI_WINDOW_H_
#define TESSERA_CL_ABI_WINDOW_H_

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace tessera {

struct NdRange {
  std::array<int64_t, 3> global = {1, 1, 1};
  std::array<int64_t, 3> local = {1, 1, 1};
};

class Window {
 public:
  struct Dimension {
    int64_t start = 0;
    int64_t end = 1;
    int64_t step = 1;

    int64_t iterations() const;
    friend bool operator==(const Dimension&, const Dimension&) = default;
  };

  Window() = default;
  explicit Window(std::vector<Dimension> dimensions) : dimensions_(std::move(dimensions)) {}
  // From 0 to each size, in steps of 1.
  static Window Of(const std::vector<int64_t>& sizes);

  int rank() const { return static_cast<int>(dimensions_.size()); }
  // Dimensions past the rank have one iteration.
  Dimension dimension(int index) const;
  int64_t iterations() const;

  // Merges the dimensions from `first` up to, not including, `last` into one. Each must start at 0
  // with step 1.
  absl::StatusOr<Window> Collapse(int first, int last) const;
  // Part `part` of `parts` nearly equal ones, cut between iterations of one dimension.
  absl::StatusOr<Window> Split(int dimension, int part, int parts) const;
  // One window for each iteration of the dimensions from `rank` up, which each slice holds fixed.
  std::vector<Window> Slices(int rank) const;

  // Fails if a dimension past the third has more than one iteration.
  absl::StatusOr<NdRange> ToNdRange(const std::array<int, 3>& local_size) const;

  friend bool operator==(const Window&, const Window&) = default;

 private:
  std::vector<Dimension> dimensions_;
};

}  // namespace tessera

#endif  // TESSERA_CL_ABI_WINDOW_H_
