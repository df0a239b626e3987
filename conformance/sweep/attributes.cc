#include "conformance/sweep/attributes.h"

#include <optional>
#include <utility>

namespace tessera::conformance {
namespace {

struct AttributeLister : AttributeVisitor {
  using Key = absl::string_view;

  void Flag(Key key, bool& value) override { Add(key, {.choices = {"0", "1"}, .index = value}); }
  void Integer(Key key, int64_t& value) override { Add(key, {"", false, true, {&value, 1}}); }
  void Real(Key key, float& /*value*/) override { Add(key, {}); }
  void Optional(Key key, OptionalReal& /*value*/) override { Add(key, {}); }
  void Optional(Key key, std::optional<double>& /*value*/) override { Add(key, {}); }
  void Number(Key key, double& /*value*/) override { Add(key, {}); }
  void List(Key key, Dims& values) override { Add(key, {"", true, true, values}); }
  void Reals(Key key, std::vector<float>& /*values*/) override { Add(key, {.has_commas = true}); }
  void Word(Key key, std::string& /*value*/) override { Add(key, {.has_commas = true}); }
  void Integers(Key key, int64_t* values, int count) override {
    Add(key, {"", true, true, {values, values + count}});
  }
  void Choice(Key key, int& index, const std::vector<std::string>& names) override {
    Add(key, {.choices = names, .index = index});
  }
  void Add(Key key, Attribute attribute) {
    attributes.emplace_back(std::move(attribute)).key = std::string(key);
  }

  std::vector<Attribute> attributes;
};

}  // namespace

std::vector<Attribute> AttributesOf(Operator& op) {
  AttributeLister lister;
  op.Visit(lister);
  return std::move(lister.attributes);
}

}  // namespace tessera::conformance
