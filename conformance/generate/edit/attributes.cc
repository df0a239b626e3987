#include "conformance/generate/edit/attributes.h"

#include <span>
#include <utility>

namespace tessera::conformance {
namespace {

class IgnoringVisitor : public AttributeVisitor {
 public:
  void Flag(absl::string_view /*key*/, bool& /*value*/) override {}
  void Integer(absl::string_view key, int64_t& value) override { Integers(key, &value, 1); }
  void Real(absl::string_view /*key*/, float& /*value*/) override {}
  void Optional(absl::string_view /*key*/, OptionalReal& /*value*/) override {}
  void Optional(absl::string_view /*key*/, std::optional<double>& /*value*/) override {}
  void Integers(absl::string_view /*key*/, int64_t* /*values*/, int /*count*/) override {}
  void Number(absl::string_view /*key*/, double& /*value*/) override {}
  void List(absl::string_view key, Dims& values) override {
    Integers(key, values.data(), static_cast<int>(values.size()));
  }
  void Reals(absl::string_view /*key*/, std::vector<float>& /*values*/) override {}
  void Choice(absl::string_view /*key*/, int& /*index*/,
              const std::vector<std::string>& /*names*/) override {}
  void Word(absl::string_view /*key*/, std::string& /*value*/) override {}
};

class IntegerVisitor : public IgnoringVisitor {
 public:
  explicit IntegerVisitor(absl::FunctionRef<void(absl::string_view, int64_t&)> visit)
      : visit_(visit) {}

  void Integers(absl::string_view key, int64_t* values, int count) override {
    for (int64_t& value : std::span(values, count)) visit_(key, value);
  }

 private:
  absl::FunctionRef<void(absl::string_view, int64_t&)> visit_;
};

class EnumAttributeLister : public IgnoringVisitor {
 public:
  std::vector<EnumAttribute> Take() { return std::move(attributes_); }

  void Flag(absl::string_view key, bool& value) override {
    attributes_.push_back({std::string(key), {"0", "1"}, value ? 1 : 0});
  }
  void Choice(absl::string_view key, int& index, const std::vector<std::string>& names) override {
    attributes_.push_back({std::string(key), names, index});
  }

 private:
  std::vector<EnumAttribute> attributes_;
};

}  // namespace

void ForEachInteger(Operator& op,
                    absl::FunctionRef<void(absl::string_view key, int64_t& value)> visit) {
  IntegerVisitor visitor(visit);
  op.Visit(visitor);
}

std::vector<EnumAttribute> EnumAttributesOf(Operator op) {
  EnumAttributeLister lister;
  op.Visit(lister);
  return lister.Take();
}

}  // namespace tessera::conformance
