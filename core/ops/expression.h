// A fused chain of elementwise operators, which runs as one kernel.

#ifndef TESSERA_CORE_OPS_EXPRESSION_H_
#define TESSERA_CORE_OPS_EXPRESSION_H_

#include <span>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "core/data_type.h"
#include "core/ops/conversion.h"
#include "core/ops/elementwise.h"
#include "core/ops/operator.h"
#include "core/quantization.h"
#include "core/tensor_info.h"

namespace tessera {

// "expression": dst is the result of the last of `steps`, such as
//   dequantize(src0,0.5,3);add(t0,src1);clamp(t1,0,6);quantize(t2,0.025,0):u8
// A step reads inputs, src0 onwards, and the results of earlier steps, t0 onwards. All of those
// must be read. The inputs broadcast, and no tensor has a scale or a zero point of its own.
//   FUNCTION(x[,alpha[,beta]])         as "unary"
//   FUNCTION(a,b)                      as "binary" or "compare"
//   classify(x,nan,positive,negative)  with 0 or 1 for each kind
//   where(condition,a,b)
//   cast(x):TYPE
//   quantize(x,scale,zero_point):TYPE  of a float
//   dequantize(x,scale,zero_point)
// Each has the rules of its operator, and may end in ":saturate" if that has the flag. Every float
// is an f32, which only a cast rounds to fewer digits. So float inputs may differ in type, and a
// float result suits a dst of any float type.
struct Expression {
  static constexpr int kMaxInputs = 8;
  static constexpr int kMaxSteps = 32;

  struct Step {
    using Function =
        std::variant<Unary, Binary, Relation, Classify, Where, TypeCast, Quantize, Dequantize>;

    bool DividesIntegers() const {
      const auto* binary = std::get_if<Binary>(&function);
      return binary != nullptr && binary->DividesIntegers(type);
    }

    Function function;  // Without `quantized`.
    std::vector<std::string> operands;
    DataType type = DataType::kF32;  // Of the result. Format needs it only to cast or quantize.
    Quantization quantization;       // Of what it quantizes to, or dequantizes from.
  };

  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  static std::string InputName(size_t index);
  static std::string ResultName(size_t index);
  static std::string Format(std::span<const Step> steps);
  // The steps, checked against the inputs among `tensors`.
  absl::StatusOr<std::vector<Step>> Parse(const TensorInfos& tensors) const;

  std::string steps;
};

}  // namespace tessera

#endif  // TESSERA_CORE_OPS_EXPRESSION_H_
