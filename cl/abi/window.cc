#include "cl/abi/window.h"

#include <algorithm>

#include "core/math.h"
#include "core/status.h"

namespace tessera {

int64_t Window::Dimension::iterations() const {
  return end > start && step > 0 ? (end - start - 1) / step + 1 : 0;
}

Window Window::Of(const std::vector<int64_t>& sizes) {
  Window window;
  for (const int64_t size : sizes) window.dimensions_.push_back({.end = size});
  return window;
}

Window::Dimension Window::dimension(int index) const {
  return index < rank() ? dimensions_[index] : Dimension();
}

int64_t Window::iterations() const {
  int64_t product = 1;
  for (const Dimension& dimension : dimensions_) product *= dimension.iterations();
  return product;
}

absl::StatusOr<Window> Window::Collapse(int first, int last) const {
  if (first < 0 || first >= last || last > rank()) {
    return InvalidArgument("window: cannot collapse dimensions ", first, " up to ", last,
                           " of rank ", rank());
  }
  Dimension merged;
  for (int i = first; i < last; ++i) {
    if (dimensions_[i].start != 0 || dimensions_[i].step != 1) {
      return InvalidArgument("window: dimension ", i, " starts at ", dimensions_[i].start,
                             " with step ", dimensions_[i].step,
                             ", but must start at 0 with step 1 to be collapsed");
    }
    if (__builtin_mul_overflow(merged.end, dimensions_[i].iterations(), &merged.end)) {
      return InvalidArgument("window: the collapsed dimension overflows 64 bits");
    }
  }
  Window result = *this;
  result.dimensions_[first] = merged;
  result.dimensions_.erase(result.dimensions_.begin() + first + 1,
                           result.dimensions_.begin() + last);
  return result;
}

absl::StatusOr<Window> Window::Split(int dimension, int part, int parts) const {
  if (dimension < 0 || dimension >= rank()) {
    return InvalidArgument("window: cannot split dimension ", dimension, " of rank ", rank());
  }
  if (part < 0 || part >= parts) {
    return InvalidArgument("window: there is no part ", part, " of ", parts);
  }
  const Dimension& whole = dimensions_[dimension];
  const auto start_of = [&](int64_t index) {
    const int64_t count = whole.iterations();
    const int64_t before = index * (count / parts) + std::min(index, count % parts);
    return std::min(whole.start + before * whole.step, whole.end);
  };
  Window result = *this;
  result.dimensions_[dimension] = {start_of(part), start_of(part + 1), whole.step};
  return result;
}

std::vector<Window> Window::Slices(int rank) const {
  std::vector<Window> slices = {*this};
  for (int i = this->rank() - 1; i >= std::max(rank, 0); --i) {
    const Dimension& whole = dimensions_[i];
    std::vector<Window> finer;
    for (const Window& slice : slices) {
      for (int64_t n = 0; n < whole.iterations(); ++n) {
        const int64_t at = whole.start + n * whole.step;
        finer.push_back(slice);
        finer.back().dimensions_[i] = {at, std::min(at + whole.step, whole.end), whole.step};
      }
    }
    slices = std::move(finer);
  }
  return slices;
}

absl::StatusOr<NdRange> Window::ToNdRange(const std::array<int, 3>& local_size) const {
  NdRange range;
  for (int i = 0; i < 3; ++i) {
    if (local_size[i] < 1) {
      return InvalidArgument("window: local size ", local_size[i], " must be positive");
    }
    range.local[i] = local_size[i];
    range.global[i] = RoundUp(dimension(i).iterations(), local_size[i]);
  }
  for (int i = 0; i < rank(); ++i) {
    if (dimensions_[i].step < 1) {
      return InvalidArgument("window: step ", dimensions_[i].step, " of dimension ", i,
                             " must be positive");
    }
    if (i < 3) continue;
    if (dimensions_[i].iterations() > 1) {
      return InvalidArgument("window: dimension ", i, " has ", dimensions_[i].iterations(),
                             " iterations, but an NDRange has three dimensions; collapse or slice");
    }
    if (dimensions_[i].iterations() == 0) range.global[0] = 0;
  }
  return range;
}

}  // namespace tessera
