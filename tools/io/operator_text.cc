#include "tools/io/operator_text.h"

#include <algorithm>
#include <cstdint>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/text.h"

namespace tessera {
namespace {

struct Collector : AttributeVisitor {
  void Add(absl::string_view key, const absl::AlphaNum& value) {
    all.push_back({std::string(key), absl::StrCat(value)});
  }

  void Flag(absl::string_view key, bool& value) override { Add(key, value ? 1 : 0); }
  void Integer(absl::string_view key, int64_t& value) override { Add(key, value); }
  void Real(absl::string_view key, float& value) override { Add(key, FormatFloat(value)); }
  void Optional(absl::string_view key, OptionalReal& value) override {
    Add(key, value.given() ? FormatFloat(value) : "");
  }
  void Optional(absl::string_view key, std::optional<double>& value) override {
    Add(key, value ? FormatDouble(*value) : "");
  }
  void Number(absl::string_view key, double& value) override { Add(key, FormatDouble(value)); }
  void Integers(absl::string_view key, int64_t* values, int count) override {
    Add(key, absl::StrJoin(values, values + count, ","));
  }
  void List(absl::string_view key, std::vector<int64_t>& values) override {
    Add(key, absl::StrJoin(values, ","));
  }
  void Reals(absl::string_view key, std::vector<float>& values) override {
    Add(key, absl::StrJoin(values, ","));
  }
  void Choice(absl::string_view key, int& index, const std::vector<std::string>& names) override {
    all.push_back({std::string(key), names[index], names});
  }
  void Word(absl::string_view key, std::string& value) override { Add(key, value); }

  std::vector<AttributeText> all;
};

}  // namespace

std::vector<AttributeText> AttributesOf(Operator op) {
  Collector collector;
  op.Visit(collector);
  return collector.all;
}

std::vector<std::string> TypeNames(const Operator& op) {
  std::vector<std::string> names;
  for (const DataType dtype : op.signature().dtypes) names.emplace_back(NameOf(dtype));
  return names;
}

std::vector<std::string> LayoutNames(const Operator& op) {
  // The spelling depends on the operator's rank, which only its attribute knows.
  const std::vector<AttributeText> attributes = AttributesOf(op);
  const auto spelled = std::ranges::find(attributes, "layout", &AttributeText::key);
  std::vector<std::string> names;
  for (const Layout layout : op.signature().layouts) {
    names.push_back(spelled == attributes.end() ? std::string(NameOf(layout))
                                                : spelled->choices[static_cast<size_t>(layout)]);
  }
  return names;
}

}  // namespace tessera
