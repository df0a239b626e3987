// A `tessera` command that also knows an operator of yours, with its reference, kernels and suite:
//
//   own_operator conform --op swiglu --report report
//   own_operator tune swiglu gate=512x4096 value=512x4096

#include <cstdint>
#include <memory>
#include <vector>

#include "tessera/command.h"
#include "tessera/writer.h"

using tessera::Access;
using tessera::DataType;
using tessera::DeviceInfo;
using tessera::Problem;
using tessera::TensorInfo;
using tessera::TensorInfos;
using tessera::Variant;
using tessera::reference::Tracked;
using tessera::reference::Values;
using tessera::writer::Sampler;
using tessera::writer::Tile;

// What the operator is.
struct SwiGlu {
  static const tessera::Signature& signature() {
    static const tessera::Signature kSignature = {
        .name = "swiglu",
        .summary = "dst = gate * logistic(beta * gate) * value",
        .slots = {{"gate"}, {"value"}, {"dst", tessera::Slot::Role::kOutput}},
        .dtypes = {DataType::kF32, DataType::kF16}};
    return kSignature;
  }

  void Visit(tessera::AttributeVisitor& visitor) { visitor.Real("beta", beta); }

  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const {
    const TensorInfo& gate = tensors.at("gate");
    const TensorInfo& value = tensors.at("value");
    if (gate.rank() != 2 || value.shape != gate.shape)
      return tessera::InvalidArgument("gate and value must be matrices of one shape");
    if (!IsFloat(gate.dtype) || value.dtype != gate.dtype)
      return tessera::InvalidArgument("gate and value must have one float type");
    return TensorInfos{{"dst", TensorInfo(gate.dtype, gate.shape)}};
  }

  float beta = 1;
};

// What it must compute. Tracked numbers derive each element's error bound from these steps.
absl::Status Reference(const Problem& problem, const Values& inputs, Values& outputs) {
  const double beta = problem.op().As<SwiGlu>()->beta;
  const std::vector<Tracked>& gate = inputs.at("gate");
  const std::vector<Tracked>& value = inputs.at("value");
  std::vector<Tracked>& dst = outputs.at("dst");
  for (size_t i = 0; i < dst.size(); ++i) dst[i] = gate[i] * Logistic(beta * gate[i]) * value[i];
  return absl::OkStatus();
}

// How it runs. Each work-item takes `width` neighbours in a row.
absl::StatusOr<tessera::Recipe> Write(const Problem& problem, const DeviceInfo& device,
                                      const Variant& variant) {
  const auto found = variant.parameters.find("width");
  if (variant.family != "rows" || found == variant.parameters.end() || found->second < 1)
    return tessera::InvalidArgument("a variant is rows:width=N");
  const int width = found->second;
  const auto lowering = tessera::LoweringFor(device);
  tessera::writer::LaunchWriter w("swiglu", *lowering);
  const auto open = [&](const char* slot, Access access) {
    return Sampler(w.Tensor({slot, problem.tensor(slot)}, access));
  };
  const std::vector<Tile> at = {w.WindowCoordinate(1), w.WindowCoordinate(0)};
  const Tile beta = w.Scalar("beta", DataType::kF32, problem.op().As<SwiGlu>()->beta);
  const Tile gate = w.Let("g", Cast(open("gate", Access::kRead).Load(at, width), DataType::kF32));
  const Tile value = Cast(open("value", Access::kRead).Load(at, width), DataType::kF32);
  open("dst", Access::kWrite).Store(at, gate / (1 + Exp(-beta * gate)) * value);
  const TensorInfo& dst = problem.tensor("dst");
  TESSERA_ASSIGN_OR_RETURN(
      const tessera::Launch launch,
      w.FinishLaunch(tessera::Window({{0, dst.dim(1), width}, {0, dst.dim(0)}})));
  return tessera::Recipe{.launches = {launch}};
}

Variant Rows(int width) { return {"rows", {{"width", width}}}; }

tessera::conformance::Registration SwiGluRegistration() {
  return {.op = SwiGlu(),
          .implementation = {{.choose =
                                  [](const Problem&, const DeviceInfo&) {
                                    return tessera::Choice{Rows(4), "It suits most devices."};
                                  },
                              .variants =
                                  [](const Problem&, const DeviceInfo&) {
                                    return std::vector{Rows(1), Rows(4), Rows(8)};
                                  },
                              .write = Write,
                              .name = "my_swiglu"}},
          .reference = Reference,
          .sweep = "swiglu gate=RxC value=RxC R=1,5 C=1..9 dtype=all beta=1,1.702"};
}

int main(int argc, char** argv) { return tessera::RunCommand(argc, argv, {SwiGluRegistration()}); }
