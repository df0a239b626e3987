// Checks against the reference: of any library's outputs, and of Tessera's kernels.

#include "conformance/check/check.h"

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "conformance/check/given_data.h"
#include "tessera/c_api/boundary.h"

// NOLINTNEXTLINE(readability-identifier-naming)
struct tessera_check {
  tessera::conformance::Result result;
  std::string outcome;
  tessera_verdict verdict;
};

namespace tessera::c_api {
namespace {

tessera_check* NewCheck(conformance::Result given) {
  auto check = std::make_unique<tessera_check>(tessera_check{std::move(given)});
  const conformance::Result& result = check->result;
  check->outcome = NameOf(result.outcome);
  tessera_verdict& verdict = check->verdict;
  verdict = {.outcome = check->outcome.c_str(), .message = result.message.c_str()};
  if (const auto& worst = result.worst) {
    verdict.slot = worst->slot.c_str();
    verdict.rank = static_cast<int32_t>(worst->index.size());
    verdict.index = worst->index.data();
    verdict.value = worst->got;
    verdict.expected = worst->expected;
    verdict.bound = worst->bound;
  }
  return check.release();
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

tessera_error* tessera_problem_compare(const tessera_problem* problem,
                                       const tessera_host_tensor* inputs, size_t input_count,
                                       const tessera_host_tensor* outputs, size_t output_count,
                                       tessera_check** check) {
  return Make(check, [&]() -> absl::StatusOr<tessera_check*> {
    TESSERA_RETURN_IF_NULL(problem);
    TESSERA_ASSIGN_OR_RETURN(const HostTensors read, FromC(inputs, input_count));
    TESSERA_ASSIGN_OR_RETURN(const HostTensors written, FromC(outputs, output_count, "output"));
    TESSERA_ASSIGN_OR_RETURN(conformance::Result result,
                             conformance::CompareOutputs(problem->parsed.problem, read, written));
    return NewCheck(std::move(result));
  });
}

tessera_error* tessera_problem_check(const tessera_problem* problem, const tessera_context* context,
                                     const tessera_host_tensor* inputs, size_t count,
                                     tessera_check** check) {
  return Make(check, [&]() -> absl::StatusOr<tessera_check*> {
    TESSERA_RETURN_IF_NULL(problem);
    TESSERA_RETURN_IF_NULL(context);
    const Problem& described = problem->parsed.problem;
    conformance::CheckOptions options;
    TESSERA_ASSIGN_OR_RETURN(options.inputs, FromC(inputs, count));
    TESSERA_RETURN_IF_ERROR(
        conformance::CheckGivenTensors(described, described.inputs(), options.inputs));
    return NewCheck(conformance::Check(context->context, problem->parsed, options));
  });
}

const tessera_verdict* tessera_check_verdict(const tessera_check* check) {
  return check == nullptr ? nullptr : &check->verdict;
}

void tessera_check_release(tessera_check* check) { delete check; }

}  // extern "C"
#pragma GCC visibility pop
}  // namespace tessera::c_api
