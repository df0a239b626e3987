// What an operator is: attributes, named tensor slots, and rules.
//
// Each operator is a plain struct of attributes with three members:
//   static const Signature& signature();
//   void Visit(AttributeVisitor& visitor);  // Shows each attribute, for parsing and printing.
//   absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;
// Outputs checks the operator's rules and returns its outputs as dense tensors. `tensors` holds all
// required inputs, and may hold outputs, of which it reads only type, quantization and storage.
//
// An operator with defaults that depend on its other attributes or its inputs has a fourth member,
// which runs before Outputs. An `activation` is completed without it.
//   void Complete(const TensorInfos& tensors);

#ifndef TESSERA_CORE_OPS_OPERATOR_H_
#define TESSERA_CORE_OPS_OPERATOR_H_

#include <any>
#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/data_type.h"
#include "core/ops/optional_real.h"
#include "core/tensor_info.h"

namespace tessera {

struct Slot {
  // Whether a problem has an output is up to its operator's attributes.
  enum class Role { kInput, kOptionalInput, kOutput };
  std::string name;
  Role role = Role::kInput;
  // The type that a case line implies, where that is not the line's `dtype`.
  std::optional<DataType> implied_dtype;
  // The same, but only where the line's `dtype` is an integer type.
  std::optional<DataType> implied_quantized_dtype;
  // Of an output: where a line's `dtype` is an integer type and it does not describe the output,
  // the operator chooses the type, which may be wider.
  bool may_widen = false;
};

// Which of an operator's tensors may be images.
enum class Images { kNone, kInputs, kAll };

// What an index that is outside its tensor does. With kSkip, which suits padding, a read gives real
// zero and a write is dropped. With kStrict, which suits labels and positions, a negative index is
// an error even where it would count from the end.
enum class OutOfRange { kError, kSkip, kStrict };

struct Signature {
  std::string name;
  std::string summary;
  std::vector<Slot> slots;
  std::vector<DataType> dtypes;  // The first is the default in a case line.
  std::vector<Layout> layouts;   // Empty where the operator has no layout.
  Images images = Images::kNone;
  // For the documentation: the error bound, and what other libraries call the operator.
  std::string accuracy = "Exact";
  std::string compute_library;
  std::string onnx;
};

class AttributeVisitor {
 public:
  virtual ~AttributeVisitor() = default;
  virtual void Flag(absl::string_view key, bool& value) = 0;
  virtual void Integer(absl::string_view key, int64_t& value) = 0;
  virtual void Real(absl::string_view key, float& value) = 0;
  virtual void Optional(absl::string_view key, OptionalReal& value) = 0;
  virtual void Optional(absl::string_view key, std::optional<double>& value) = 0;
  // A list whose length is fixed. In text, one number stands for all of them.
  virtual void Integers(absl::string_view key, int64_t* values, int count) = 0;
  virtual void Number(absl::string_view key, double& value) = 0;
  // Lists of any length.
  virtual void List(absl::string_view key, std::vector<int64_t>& values) = 0;
  virtual void Reals(absl::string_view key, std::vector<float>& values) = 0;
  virtual void Choice(absl::string_view key, int& index, const std::vector<std::string>& names) = 0;
  // Text without spaces, in a syntax that the operator checks itself.
  virtual void Word(absl::string_view key, std::string& value) = 0;

  // `names` lists the enumerators in order.
  template <typename E>
  void Enum(absl::string_view key, E& value, const std::vector<std::string>& names) {
    int index = static_cast<int>(value);
    Choice(key, index, names);
    value = static_cast<E>(index);
  }
};

// Any operator struct, by value.
class Operator {
 public:
  template <typename Op>
    requires std::is_aggregate_v<Op>
  Operator(Op op)  // NOLINT(google-explicit-constructor)
      : attributes_(std::move(op)),
        signature_(&Op::signature()),
        defaults_([] { return Operator(Op()); }),
        visit_([](std::any& self, AttributeVisitor& visitor) {
          std::any_cast<Op>(&self)->Visit(visitor);
        }),
        complete_([](std::any& self, const TensorInfos& tensors) {
          [[maybe_unused]] Op& own = *std::any_cast<Op>(&self);
          if constexpr (requires { own.activation.Complete(); }) own.activation.Complete();
          if constexpr (requires { own.Complete(tensors); }) own.Complete(tensors);
        }),
        outputs_([](const std::any& self, const TensorInfos& tensors) {
          return std::any_cast<Op>(&self)->Outputs(tensors);
        }) {}

  const Signature& signature() const { return *signature_; }
  const std::string& name() const { return signature_->name; }
  Operator WithDefaultAttributes() const { return defaults_(); }
  void Visit(AttributeVisitor& visitor) { visit_(attributes_, visitor); }
  // Internal. With the usual value of each attribute that was left out.
  Operator Completed(const TensorInfos& tensors) const {
    Operator copy = *this;
    complete_(copy.attributes_, tensors);
    return copy;
  }
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const {
    return outputs_(Completed(tensors).attributes_, tensors);
  }

  // Null if this is another operator.
  template <typename Op>
  const Op* As() const {
    return std::any_cast<Op>(&attributes_);
  }

 private:
  std::any attributes_;
  const Signature* signature_;
  Operator (*defaults_)();
  void (*visit_)(std::any&, AttributeVisitor&);
  void (*complete_)(std::any&, const TensorInfos&);
  absl::StatusOr<TensorInfos> (*outputs_)(const std::any&, const TensorInfos&);
};

}  // namespace tessera

#endif  // TESSERA_CORE_OPS_OPERATOR_H_
