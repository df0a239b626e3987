#include "reference/contraction.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <utility>

namespace tessera::reference {
namespace {

// Vectors are padded with zeros to whole chunks, so that one vectorised pass gives all three sums.
constexpr int kChunk = 4;
using Chunk = Eigen::Array<double, kChunk, 1>;

// Columns are converted a panel at a time. This many values stay in the processor's cache.
constexpr int64_t kPanelValues = int64_t{1} << 18;

Sum Dot(const double* row, const double* column, int64_t padded_k) {
  Chunk total = Chunk::Zero();
  Chunk magnitude = Chunk::Zero();
  Chunk squares = Chunk::Zero();
  for (int64_t i = 0; i < padded_k; i += kChunk) {
    const Chunk terms = Chunk::Map(row + i) * Chunk::Map(column + i);
    total += terms;
    magnitude += terms.abs();
    squares += terms.square();
  }
  return {total.sum(), magnitude.sum(), squares.sum()};
}

// A point to compute, with the id of the vector by which it is being sorted.
struct Entry {
  int64_t id;
  size_t point;
  size_t panel_offset;
};

void SortById(std::span<Entry> entries) {
  std::stable_sort(entries.begin(), entries.end(),
                   [](const Entry& a, const Entry& b) { return a.id < b.id; });
}

class Contractor {
 public:
  Contractor(const Contraction& contraction, std::span<const RowAndColumn> points)
      : contraction_(contraction),
        points_(points),
        padded_k_((contraction.k / kChunk + 1) * kChunk),
        row_(padded_k_) {}

  // Takes tasks sorted by column, and returns the first ones: those whose columns fit the panel.
  std::span<Entry> LoadPanel(std::span<Entry> entries) {
    panel_.clear();
    for (size_t i = 0; i < entries.size(); ++i) {
      if (i == 0 || entries[i].id != entries[i - 1].id) {
        if (std::ssize(panel_) >= kPanelValues) return entries.first(i);
        panel_.resize(panel_.size() + padded_k_);
        contraction_.column(entries[i].id, std::span(panel_).last(padded_k_).first(contraction_.k));
      }
      entries[i].panel_offset = panel_.size() - padded_k_;
    }
    return entries;
  }

  // Converts each row once.
  void MultiplyPanel(std::span<Entry> entries, std::vector<Sum>& sums) {
    for (Entry& entry : entries) entry.id = points_[entry.point].row;
    SortById(entries);
    for (const Entry& entry : entries) {
      if (std::exchange(row_id_, entry.id) != entry.id) {
        contraction_.row(entry.id, std::span(row_).first(contraction_.k));
      }
      sums[entry.point] = Dot(row_.data(), &panel_[entry.panel_offset], padded_k_);
    }
  }

 private:
  const Contraction& contraction_;
  std::span<const RowAndColumn> points_;
  int64_t padded_k_;
  std::vector<double> row_;
  std::optional<int64_t> row_id_;
  std::vector<double> panel_;
};

}  // namespace

void Sum::Scale(double factor) {
  total *= factor;
  magnitude *= std::abs(factor);
  squares *= factor * factor;
}

void Sum::Add(double term) {
  total += term;
  magnitude += std::abs(term);
  squares += term * term;
}

Element Sum::Activated(const Activation& activation) const {
  return {.value = Activate(activation, total),
          .before_activation = total,
          .magnitude = magnitude,
          .root_sum_squares = std::sqrt(squares)};
}

std::vector<Sum> Contract(const Contraction& contraction, std::span<const RowAndColumn> points) {
  std::vector<Sum> sums(points.size());
  if (points.empty()) return sums;
  std::vector<Entry> entries(points.size());
  for (size_t i = 0; i < entries.size(); ++i) entries[i] = {.id = points[i].column, .point = i};
  SortById(entries);

  Contractor contractor(contraction, points);
  for (std::span<Entry> rest = entries; !rest.empty();) {
    const std::span<Entry> loaded = contractor.LoadPanel(rest);
    contractor.MultiplyPanel(loaded, sums);
    rest = rest.subspan(loaded.size());
  }
  return sums;
}

}  // namespace tessera::reference
