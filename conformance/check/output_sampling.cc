#include "conformance/check/output_sampling.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "core/math.h"

namespace tessera::conformance {
namespace {

// The reference takes about a tenth of a second for this many products.
constexpr int64_t kAffordableProducts = int64_t{1} << 27;
// An element costs about this many products, however short its sum.
constexpr int64_t kElementCost = 256;

int64_t AffordableElements(int64_t terms) {
  return std::max<int64_t>(kAffordableProducts / std::max(terms, kElementCost), 256);
}

int64_t ElementsWithin(const Dims& shape, int64_t cap) {
  int64_t elements = 1;
  for (const int64_t size : shape) elements *= std::min(size, cap);
  return elements;
}

std::set<int64_t> SampleAxis(int64_t size, int64_t stretches, int64_t leading,
                             std::span<const int64_t> tiles, Random& random) {
  std::set<int64_t> coordinates = {0, 1, size - 2, size - 1};
  for (int64_t i = 0; i < leading; ++i) coordinates.insert(i);
  for (const int64_t tile : tiles) {
    const int64_t last_edge = (size - 1) / tile * tile;
    coordinates.insert({tile - 1, tile, last_edge - 1, last_edge});
  }
  for (int64_t i = 0; i < stretches; ++i) {
    coordinates.insert(random.Between(i * size / stretches, (i + 1) * size / stretches - 1));
  }
  std::erase_if(coordinates, [&](int64_t i) { return i < 0 || i >= size; });
  return coordinates;
}

std::vector<int64_t> SampleGrid(const Dims& shape, int64_t terms, int64_t leading,
                                std::span<const int64_t> tiles, Random& random) {
  const int64_t longest = std::ranges::max(shape);
  int64_t cap = 1;
  while (cap < longest && ElementsWithin(shape, cap + 1) <= AffordableElements(terms)) ++cap;

  std::vector<int64_t> indices = {0};
  for (const int64_t size : shape) {
    const std::set<int64_t> axis = SampleAxis(size, std::min(size, cap), leading, tiles, random);
    std::vector<int64_t> extended;
    extended.reserve(indices.size() * axis.size());
    for (const int64_t outer : indices) {
      for (const int64_t coordinate : axis) extended.push_back(outer * size + coordinate);
    }
    indices = std::move(extended);
  }
  return indices;
}

}  // namespace

bool NeedsSampling(const Dims& shape, int64_t terms) {
  return TensorInfo(DataType::kF32, shape).elements() > AffordableElements(terms);
}

std::vector<int64_t> SampleIndices(const Dims& shape, int inner_axes, int64_t terms,
                                   int64_t leading, std::span<const int64_t> tiles,
                                   Random& random) {
  std::vector<int64_t> grid = SampleGrid(shape, terms, leading, tiles, random);
  if (shape.size() <= 2) return grid;
  const Dims matrix = {SaturatingProduct(std::span(shape).first(shape.size() - inner_axes)),
                       SaturatingProduct(std::span(shape).last(inner_axes))};
  std::vector<int64_t> both;
  std::ranges::set_union(grid, SampleGrid(matrix, terms, leading, tiles, random),
                         std::back_inserter(both));
  return both;
}

}  // namespace tessera::conformance
