// Einsum, as diagonals, sums, and a batched matrix product for each further operand.

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "core/math.h"
#include "core/ops/movement.h"
#include "graph/import/compose.h"
#include "graph/import/onnx/ops/matrix.h"
#include "graph/import/onnx/translation.h"

namespace tessera::graph::onnx {
namespace {

// The labels of the axes that an ellipsis stands for. They align at the end, as in broadcasting.
constexpr absl::string_view kEllipsisLabels = "0123456789";

bool Has(const std::string& labels, char label) { return labels.find(label) != std::string::npos; }

// Those of `labels` that are among `others`, or those that are not.
std::string Among(std::string labels, const std::string& others, bool wanted = true) {
  std::erase_if(labels, [&](char label) { return Has(others, label) != wanted; });
  return labels;
}

// A value with a label for each axis.
struct Term {
  ValueId value;
  std::string labels;
};

class Contraction {
 public:
  explicit Contraction(Translation& t) : t_(t) {}

  // Reads an operand. Repeated labels become diagonals, and axes of size 1 are dropped, so that
  // they broadcast.
  Term Read(size_t index, const std::string& subscripts) {
    const ValueId value = FactorInput(t_, index);
    const Dims shape = t_.Info(value).shape;
    const std::string labels =
        Expanded(subscripts, shape.size() - std::min(shape.size(), LetterCount(subscripts)));
    if (!Require(t_, labels.size() == shape.size(), "the subscripts '", subscripts,
                 "' do not fit input ", index, ", which is ", FormatDims(shape)))
      return {};
    Term term;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      int64_t& size = sizes_.try_emplace(labels[axis], 1).first->second;
      if (size == 1) size = shape[axis];
      Require(t_,
              shape[axis] == shape[labels.find(labels[axis])] &&
                  (shape[axis] == 1 || shape[axis] == size),
              "axis ", axis, " of input ", index, " has ", shape[axis],
              " elements, unlike others of its subscript");
      if (shape[axis] != 1) term.labels += labels[axis];
    }
    term.value = t_.Reshaped(value, ShapeOf(term.labels));
    for (const char label : labels) TakeDiagonal(term, label);
    return term;
  }

  // `needed` has the labels of the result and of the terms still to come.
  Term Multiply(Term a, Term b, const std::string& needed) {
    a = Summed(a, needed + b.labels);
    b = Summed(b, needed + a.labels);
    const std::string shared = Among(a.labels, b.labels);
    const std::string batch = Among(shared, needed);
    const std::string inner = Among(shared, needed, false);
    const std::string rows = Among(a.labels, shared, false);
    const std::string columns = Among(b.labels, shared, false);
    const ValueId left =
        t_.Reshaped(Ordered(a, batch + rows + inner), {Count(batch), Count(rows), Count(inner)});
    const ValueId right = t_.Reshaped(Ordered(b, batch + inner + columns),
                                      {Count(batch), Count(inner), Count(columns)});
    const ValueId product = MatrixProduct(t_, left, right);
    const std::string labels = batch + rows + columns;
    return {t_.Reshaped(product, ShapeOf(labels)), labels};
  }

  // Call it after every Read.
  std::string ResultLabels(const std::string& subscripts) {
    const auto unnamed =
        std::ranges::count_if(kEllipsisLabels, [&](char label) { return sizes_.contains(label); });
    std::string labels = Expanded(subscripts, unnamed);
    for (const char label : labels) {
      Require(t_, sizes_.contains(label) && std::ranges::count(labels, label) == 1,
              "the result's subscripts '", subscripts, "' must be distinct, and among the inputs'");
    }
    return labels;
  }

  ValueId Result(const Term& term, const std::string& labels) {
    return t_.Reshaped(Ordered(Summed(term, labels), Among(labels, term.labels)), ShapeOf(labels));
  }

 private:
  static size_t LetterCount(const std::string& subscripts) {
    return std::ranges::count_if(subscripts, absl::ascii_isalpha);
  }

  std::string Expanded(std::string subscripts, size_t unnamed) {
    const size_t at = subscripts.find("...");
    Require(t_, LetterCount(subscripts) + (at == std::string::npos ? 0 : 3) == subscripts.size(),
            "the subscripts '", subscripts, "' must be letters and at most one ellipsis");
    if (at == std::string::npos ||
        !Supports(t_, unnamed <= kEllipsisLabels.size(), "an ellipsis of ", unnamed, " axes"))
      return subscripts;
    return subscripts.replace(
        at, 3, std::string(kEllipsisLabels.substr(kEllipsisLabels.size() - unnamed)));
  }

  Dims ShapeOf(const std::string& labels) {
    Dims shape;
    for (const char label : labels) shape.push_back(sizes_[label]);
    return shape;
  }

  int64_t Count(const std::string& labels) { return SaturatingProduct(ShapeOf(labels)); }

  // A label that is repeated takes its axes in turn.
  ValueId Ordered(Term term, const std::string& order) {
    Dims axes;
    for (const char label : order) {
      const size_t axis = term.labels.find(label);
      axes.push_back(static_cast<int64_t>(axis));
      term.labels[axis] = ' ';
    }
    return t_.Permuted(term.value, axes);
  }

  Term Summed(const Term& term, const std::string& kept) {
    const std::string left = Among(term.labels, kept);
    const std::string gone = Among(term.labels, kept, false);
    if (gone.empty()) return term;
    // "reduce" has no unsigned types.
    if (const DataType type = t_.Info(term.value).dtype; !IsSigned(type)) {
      const ValueId rows = t_.Reshaped(Ordered(term, left + gone), {Count(left), Count(gone)});
      const ValueId sums = MatrixProduct(t_, rows, Iota(t_, type, {Count(gone)}, 1, 0));
      return {t_.Reshaped(sums, ShapeOf(left)), left};
    }
    Dims axes;
    for (const char label : gone) axes.push_back(static_cast<int64_t>(term.labels.find(label)));
    return {Reduced(t_, Reduce::Function::kSum, term.value, axes), left};
  }

  void TakeDiagonal(Term& term, char label) {
    const std::string repeats = Among(term.labels, {label});
    if (repeats.size() < 2 || !t_.ok()) return;
    const std::string others = Among(term.labels, repeats, false);
    int64_t step = 0;
    for (size_t i = 0; i < repeats.size(); ++i) step += Count(repeats.substr(0, i));
    const ValueId rows =
        t_.Reshaped(Ordered(term, others + repeats), {Count(others), Count(repeats)});
    term.labels = others + label;
    term.value = t_.Reshaped(t_.Apply(Slice{.steps = {step}, .axes = {1}}, {{"src", rows}}),
                             ShapeOf(term.labels));
  }

  Translation& t_;
  std::map<char, int64_t> sizes_;
};

// The ellipsis, and then the letters that appear once, in order.
std::string ImpliedResult(const std::string& operands) {
  std::string letters = operands;
  std::erase_if(letters, [&](char label) {
    return !absl::ascii_isalpha(label) || std::ranges::count(operands, label) > 1;
  });
  std::ranges::sort(letters);
  return "..." + letters;
}

void TranslateEinsum(Translation& t) {
  const std::string equation = absl::StrReplaceAll(t.Text("equation", ""), {{" ", ""}});
  const std::vector<std::string> sides = absl::StrSplit(equation, absl::MaxSplits("->", 1));
  const std::vector<std::string> operands = absl::StrSplit(sides[0], ',');
  if (!Require(t, operands.size() == t.node().inputs.size(), "the equation '", equation,
               "' does not fit ", t.node().inputs.size(), " inputs"))
    return;
  Contraction contraction(t);
  std::vector<Term> terms;
  for (const std::string& subscripts : operands)
    terms.push_back(contraction.Read(terms.size(), subscripts));
  const std::string result =
      contraction.ResultLabels(sides.size() > 1 ? sides[1] : ImpliedResult(sides[0]));
  if (!t.ok()) return;
  Term product = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) {
    std::string needed = result;
    for (size_t later = i + 1; later < terms.size(); ++later) needed += terms[later].labels;
    product = contraction.Multiply(product, terms[i], needed);
  }
  t.SetOutput(0, contraction.Result(product, result));
}

}  // namespace

void AddEinsumTranslators(Translators& all) { all["Einsum"] = {TranslateEinsum}; }

}  // namespace tessera::graph::onnx
