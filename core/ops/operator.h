// How an operator is defined: its attributes, its named inputs and outputs ("slots"), and its shape
// and type inference. Nothing here knows of kernels or devices.
//
// Each operator is a plain struct of attributes, with three functions:
//
//   struct Triangular {
//     static const Signature& signature();    // Its name, slots and types.
//     void Visit(AttributeVisitor& visitor);  // Names each attribute, for parsing and printing.
//     absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;
//
//     bool upper = true;
//     int64_t diagonal = 0;
//   };
//
// Outputs validates the attributes and inputs, and infers the outputs as dense tensors. `tensors`
// holds all required inputs. It may also hold outputs, of which Outputs reads only the type,
// quantization and storage.
//
// If a default depends on other attributes or on the inputs, a fourth function fills it in before
// Outputs runs. A member named `activation` is completed automatically.
//
//   void Complete(const TensorInfos& tensors);
//
// The class Operator holds any such struct, with its type erased:
//
//   const Operator op = Triangular{.upper = false};
//   op.name();            // "triangular"
//   op.As<Triangular>();  // The struct. op.As<Gemm>() is null.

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

// A named input or output of an operator, such as "src", "weights" or "dst".
struct Slot {
  // There is no optional output: the attributes decide which outputs exist.
  enum class Role { kInput, kOptionalInput, kOutput };
  std::string name;
  Role role = Role::kInput;
  // The slot's default type in a case line, if that is not the line's `dtype`. Indices are an
  // example.
  std::optional<DataType> implied_dtype;
  // The same, but only if the line's `dtype` is an integer type. A quantized bias is s32.
  std::optional<DataType> implied_quantized_dtype;
  // For an output. If a case line's `dtype` is an integer type and the line does not describe this
  // output, the operator chooses its type, which may be wider.
  bool may_widen = false;
};

// Which of an operator's tensors may be stored in OpenCL images.
enum class Images { kNone, kInputs, kAll };

// What an index that is outside its tensor does. With kSkip, which suits padding, a read gives real
// zero and a write is dropped. With kStrict, which suits labels and positions, a negative index is
// an error even where it would count from the end.
enum class OutOfRange { kError, kSkip, kStrict };

// The facts about an operator that do not depend on its attributes.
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

// Reflection over an operator's attributes. Visit passes each one by key and by reference, so a
// visitor can read it or set it.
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

// Holds a copy of any operator struct.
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
  // Internal. A copy in which each attribute that was left out has its default.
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
