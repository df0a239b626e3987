// What OpenCL allows a driver to do, and the real one here does not.

#include <CL/cl_ext.h>

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "cl/ops/matrix/matrix.h"
#include "cl/ops/reduction/reduction.h"
#include "cl/plan/plan.h"
#include "cl/plan/testing.h"
#include "cl/runtime/internals.h"
#include "conformance/faults/opencl_shim.h"
#include "core/ops/case_line.h"

namespace tessera {
namespace {

using shim::Bytes;
using shim::ScopedQuirks;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// With the heuristics that ask for the most.
absl::StatusOr<Context> NewContext() {
  TESSERA_ASSIGN_OR_RETURN(const Device device, DescribeDevice(TestContext().device()));
  return Context::Create(device, {.target = Target::kMaliValhall, .cache_directory = ""});
}

template <typename Op>
Plan PlanOf(const Context& context, const char* line) {
  const std::vector<Operator> operators = {Op()};
  return Must(
      Plan::Create(context, Must(ParseCase(line, operators)).problem, ImplementationOf(Op())));
}

// With every element of every input 1.
std::vector<double> RunOnOnes(const Plan& plan) {
  Tensors tensors;
  for (const auto& [slot, info] : plan.problem().tensors()) {
    const HostTensor ones(info.dtype, info.shape, std::vector<double>(info.elements(), 1));
    tensors.emplace(slot, Must(Tensor::Copy(plan.context(), ones)));
  }
  Must(RunOnce(plan, tensors));
  const HostTensor dst = Must(tensors.at("dst").Download());
  std::vector<double> values(dst.elements());
  dst.GetRun(0, 1, values);
  return values;
}

class Drivers : public testing::Test {
 protected:
  // Made before any quirks apply.
  const Context& real_ = TestContext();
};

TEST_F(Drivers, AnyKernelThatAbortsIsAnError) {
  if (real_.info().nvidia_compute_capability > 0) GTEST_SKIP() << "there every later wait tells";
  const Tensors tensors = {{"x", IotaTensor(real_, {1, 2})}, {"y", IotaTensor(real_, {1, 2})}};
  const Plan plan = Must(Plan::Create(real_, Sextuple(), InfosOf(tensors)));
  const Binding binding = Must(plan.Bind(tensors, {.name = "layer"}));
  const auto expect_abort = [](const absl::Status& status) {
    ExpectError(status, absl::StatusCode::kResourceExhausted,
                "sextuple: kernel affine failed with CL_OUT_OF_RESOURCES");
  };
  for (const int aborted : {0, 1, 2}) {
    int launches = 0;
    const ScopedQuirks scoped_quirks({.aborts = [&] { return launches++ % 3 == aborted; }});
    expect_abort(RunOnce(plan, tensors));
    Must(binding.Run());
    expect_abort(real_.Finish());
    Must(binding.Run());
    expect_abort(tensors.at("y").Download().status());
    Must(real_.Finish());
  }
  Must(binding.Run());
  EXPECT_THAT(ValuesOf(tensors.at("y")), ElementsAre(6, 12));
}

TEST_F(Drivers, SmallWorkGroupsAreNoObstacle) {
  const std::vector<shim::Quirks> drivers = {
      {.answers = {{CL_DEVICE_MAX_WORK_GROUP_SIZE, Bytes<size_t>({1})}}},
      {.answers = {{CL_DEVICE_MAX_WORK_ITEM_SIZES, Bytes<size_t>({64, 1, 1})}}},
      {.kernel_group_size = 64}};
  for (const shim::Quirks& quirks : drivers) {
    const ScopedQuirks scoped_quirks(quirks);
    const Plan plan = PlanOf<Reduce>(Must(NewContext()), "reduce src=2x4096 axes=1 function=sum");
    EXPECT_THAT(plan.warnings(), IsEmpty());
    EXPECT_THAT(RunOnOnes(plan), ElementsAre(4096, 4096));
  }
}

constexpr char kProduct[] = "quantized_gemm a=2x32 b=32x2";

TEST_F(Drivers, AnOpenCl12DeviceIsAskedForNoLaterLanguage) {
  const ScopedQuirks scoped_quirks(
      {.answers = {{CL_DEVICE_VERSION, Bytes("OpenCL 1.2")},
                   {CL_DEVICE_EXTENSIONS, Bytes("cl_khr_integer_dot_product")}}});
  const Plan plan = PlanOf<QuantizedGemm>(Must(NewContext()), kProduct);
  EXPECT_THAT(plan.warnings(), IsEmpty());
  for (const Launch& launch : plan.recipe().launches)
    EXPECT_THAT(launch.kernel.build_options, testing::Not(HasSubstr("-cl-std")));
}

TEST_F(Drivers, AVariantThatFailsToBuildGivesWay) {
  const ScopedQuirks scoped_quirks(
      {.answers = {{CL_DEVICE_EXTENSIONS, Bytes("cl_arm_integer_dot_product_int8")}},
       .refuses = [](const std::string& text) { return absl::StrContains(text, "arm_dot"); }});
  const Context context = Must(NewContext());
  const Plan plan = PlanOf<QuantizedGemm>(context, kProduct);
  EXPECT_THAT(plan.warnings(), ElementsAre(HasSubstr("CL_BUILD_PROGRAM_FAILURE")));
  EXPECT_THAT(RunOnOnes(plan), Each(32));
  // A check of the driver must see the failure.
  EXPECT_TRUE(IsBuildFailure(
      Plan::Create(context, plan.problem(), ImplementationOf(QuantizedGemm()), {.strict = true})
          .status()));
}

TEST_F(Drivers, ArithmeticThatFallsShortIsRefusedWithTheCause) {
  for (const auto& [floats, cause] :
       {std::pair{CL_FP_ROUND_TO_ZERO | CL_FP_INF_NAN, "rounds floats to zero"},
        {CL_FP_ROUND_TO_NEAREST, "no infinity"}}) {
    const ScopedQuirks scoped_quirks(
        {.answers = {{CL_DEVICE_SINGLE_FP_CONFIG, Bytes<cl_int>({floats, 0})}}});
    ExpectUnimplemented(NewContext(), cause);
  }
}

TEST_F(Drivers, TheEmbeddedProfileWorksButFor64BitIntegers) {
  const ScopedQuirks scoped_quirks(
      {.answers = {{CL_DEVICE_PROFILE, Bytes("EMBEDDED_PROFILE")},
                   {CL_DEVICE_EXTENSIONS, Bytes("")},
                   {CL_DEVICE_MAX_PARAMETER_SIZE, Bytes<size_t>({32})}},
       .refuses = [](const std::string& text) { return absl::StrContains(text, "long"); }});
  const Context context = Must(NewContext());
  EXPECT_THAT(RunOnOnes(PlanOf<Gemm>(context, "gemm a=3x5 b=5x2")), Each(5));
  ExpectUnimplemented(Plan::Create(context, Reduce(), {{"src", {DataType::kS64, {4}}}}),
                      "64-bit integers");
  ExpectUnimplemented(Kernel::Create(context, AffineSource()), "its parameters take 53 bytes");
}

TEST_F(Drivers, InlinePtxThatFailsItsSelfTestIsNotUsed) {
  const ScopedQuirks scoped_quirks(
      {.answers = {{CL_PLATFORM_NAME, Bytes("NVIDIA CUDA")},
                   {CL_DEVICE_EXTENSIONS, Bytes("cl_nv_device_attribute_query")},
                   {CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, Bytes<cl_uint>({9})},
                   {CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV, Bytes<cl_uint>({0})}},
       .refuses = [](const std::string& text) { return absl::StrContains(text, "__asm__"); }});
  const Context context = Must(NewContext());
  EXPECT_THAT(CheckAmpereInstructions(context).ToString(), HasSubstr("the self-test failed"));
  EXPECT_FALSE(PlanningInfo(context).hopper_instructions);
  const Plan plan = PlanOf<Gemm>(context, "gemm dtype=f16 a=8x8 b=8x8");
  EXPECT_THAT(plan.warnings(), IsEmpty());
  EXPECT_THAT(RunOnOnes(plan), Each(8));

  setenv("TESSERA_AMPERE", "0", /*replace=*/1);
  ExpectUnimplemented(CheckAmpereInstructions(Must(NewContext())), "TESSERA_AMPERE is 0");
  unsetenv("TESSERA_AMPERE");
}

}  // namespace
}  // namespace tessera
