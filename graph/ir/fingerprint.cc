#include "graph/ir/fingerprint.h"

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace tessera::graph {
namespace {

class AttributeAdder : public AttributeVisitor {
 public:
  explicit AttributeAdder(Fingerprint& key) : key_(key) {}

  void Flag(absl::string_view, bool& value) override { key_.Add(value); }
  void Integer(absl::string_view, int64_t& value) override { key_.Add(value); }
  void Real(absl::string_view, float& value) override { key_.Add(value); }
  void Optional(absl::string_view, OptionalReal& value) override {
    key_.Add(value.given()).Add(static_cast<float>(value));
  }
  void Optional(absl::string_view, std::optional<double>& value) override {
    key_.Add(value.has_value()).Add(value.value_or(0));
  }
  void Integers(absl::string_view, int64_t* values, int count) override {
    key_.Add(std::span(values, count));
  }
  void Number(absl::string_view, double& value) override { key_.Add(value); }
  void List(absl::string_view, std::vector<int64_t>& values) override { key_.Add(values); }
  void Reals(absl::string_view, std::vector<float>& values) override { key_.Add(values); }
  void Choice(absl::string_view, int& index, const std::vector<std::string>&) override {
    key_.Add(index);
  }
  void Word(absl::string_view, std::string& value) override { key_.Add(value); }

 private:
  Fingerprint& key_;
};

}  // namespace

Fingerprint& Fingerprint::Add(const TensorInfo& info) {
  Add(info.dtype).Add(info.shape).Add(info.strides).Add(info.offset).Add(info.storage);
  Add(info.quantization.scales).Add(info.quantization.zero_point);
  return Add(info.constant).Add(info.base_alignment).Add(info.checks_overflow);
}

Fingerprint& Fingerprint::Add(Operator op) {
  Add(&op.signature());
  AttributeAdder adder(*this);
  op.Visit(adder);
  return *this;
}

}  // namespace tessera::graph
