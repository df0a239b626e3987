// The numbers of one case, by the names under which a hand-written kernel asks for them, and
// whether the kernel asks for all that matters in that case.
//
//   // For "gemm a=4x8 b=8x6 alpha=2":
//   const CaseNumbers numbers(kernel, problem, variant);
//   numbers.Find("a_stride0");  // 8
//   numbers.Evaluate("(n+3)/4");  // 2
//   numbers.CheckServed();  // Unimplemented, unless the kernel takes alpha.
//
// Unimplemented always means that the kernel cannot take the case, and InvalidArgument that its
// file has a mistake. The former's messages hold no sizes, so that reports can count them.

#ifndef TESSERA_CONFORMANCE_USER_KERNEL_ARGUMENTS_H_
#define TESSERA_CONFORMANCE_USER_KERNEL_ARGUMENTS_H_

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "cl/abi/kernel_source.h"
#include "conformance/user/kernel_text.h"
#include "core/ops/case_line.h"
#include "core/ops/problem.h"

namespace tessera::conformance {

// The type that the problem's line calls `dtype`.
DataType LineType(const Problem& problem);

// It refers to the kernel and the problem. Names match in either case, but for tunable ones.
class CaseNumbers {
 public:
  CaseNumbers(const KernelText& kernel, const Problem& problem, Variant::Parameters tuned);

  // Fails for a name that the kernel uses and no case of this operator has.
  absl::Status CheckNames() const;
  // Fails unless the kernel's conditions hold, and it takes all that is not plain in the case.
  absl::Status CheckServed() const;

  absl::StatusOr<ScalarValue> Find(absl::string_view name) const;
  absl::StatusOr<int64_t> Evaluate(absl::string_view expression) const;

 private:
  void AddDimensions();
  void AddAttributes();
  void AddTensors();
  bool Uses(const std::string& name) const { return used_.contains(name); }
  bool UsesAttribute(const std::string& key) const;
  // The attribute on its left, if it compares one as text and not by arithmetic.
  const FormattedAttribute* TextOf(const KernelText::Condition& condition) const;
  absl::Status CheckCondition(const KernelText::Condition& condition) const;
  absl::Status CheckTensor(const std::string& slot, const TensorInfo& info) const;
  absl::Status CheckExtents() const;

  const KernelText& kernel_;
  const Problem& problem_;
  Variant::Parameters tuned_;
  std::set<std::string> used_;   // By parameters and pragmas, in lower case.
  std::set<std::string> known_;  // Those that some case of the operator has.
  std::map<std::string, ScalarValue> values_;
  mutable std::map<std::string, absl::StatusOr<int64_t>> lets_;  // Each is evaluated once.
  std::map<std::string, bool> dimensions_;  // Whether a kernel that ignores it would be wrong.
  std::vector<FormattedAttribute> attributes_;
};

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_USER_KERNEL_ARGUMENTS_H_
