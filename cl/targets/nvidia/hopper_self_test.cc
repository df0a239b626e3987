#include "cl/targets/nvidia/hopper_self_test.h"

#include <utility>

#include "cl/targets/nvidia/hopper.h"
#include "cl/writer/descriptors.h"
#include "cl/writer/launch_writer.h"
#include "cl/writer/pipeline.h"
#include "core/status.h"

namespace tessera {
namespace {

using writer::Array;
using writer::KernelWriter;
using writer::Tile;

constexpr int kSide = 64;
// Enough to need nearly all of the local memory that there is, which is far more than the driver
// reports.
constexpr int kStages = 27;

// result = kStages * input * transpose(input), with the input copied into every stage.
absl::Status AddProduct(Recipe& recipe, const TensorView& input, const TensorView& result) {
  const HopperLowering lowering;
  const writer::MmaAtom& atom = lowering.atom();
  const writer::BulkCopyEngine& engine = *lowering.bulk_copy_engine();
  TESSERA_ASSIGN_OR_RETURN(
      const TensorView descriptor_view,
      writer::AddDescriptors(recipe, lowering, "boxes", {{input.info, kSide, kSide}}));
  writer::LaunchWriter w("hopper_self_test", lowering);
  const Array in = w.Tensor(input, Access::kRead).array();
  const Array descriptor = w.Tensor(descriptor_view, Access::kReadWrite).array();
  w.If(KernelWriter::LocalId(0) == 0, [&] { engine.AttachDescriptor(descriptor, in, 0); });
  const writer::TensorArgument out = w.Tensor(result, Access::kWrite);
  const writer::LocalMatrix ring{Array::Local(w, "ring", DataType::kF16, kStages * kSide * kSide,
                                              writer::LocalMatrix::kAlignmentBytes),
                                 kSide};
  writer::Fill fill = [&](const writer::FillRequest& request) {
    engine.StartLoad(ring.From(request.stage * kSide), kSide, descriptor, {0, 0, 0},
                     *request.mbarrier);
    return nullptr;
  };
  const auto start_consuming = [&] {
    const Tile sum = w.Var("sum", atom.ZeroSums(DataType::kF32, atom.m, kSide));
    const auto consume = [&, sum](const Tile& stage) {
      const writer::LocalMatrix matrix = ring.From(stage * kSide);
      lowering.BeginMmaGroup(w, {});
      for (int column = 0; column < kSide; column += atom.k(DataType::kF16)) {
        lowering.IssueMma(
            w, {sum, matrix, matrix, KernelWriter::LocalId(0) / atom.subgroup_width * atom.m, kSide,
                column});
      }
      lowering.CommitMmaGroup(w);
    };
    return writer::Consumer{consume,
                            [&, sum](int pending) { lowering.WaitForMmaGroups(w, {sum}, pending); },
                            [&, sum] { StoreFragments(out, sum); }};
  };
  const writer::PipelineJob job{kStages, [&](const Tile&, int) { return fill; }, start_consuming};
  WritePipeline(w, {.stages = kStages,
                    .consumers = atom.subgroups * atom.subgroup_width,
                    .producers = 1,
                    .for_each_job = [&](const auto& run) { run(job); }});
  const Window one_group = Window::Of({(*w.local_size())[0]});
  TESSERA_ASSIGN_OR_RETURN(Launch launch, w.FinishLaunch(one_group));
  recipe.launches.push_back(std::move(launch));
  return absl::OkStatus();
}

}  // namespace

std::optional<SelfTest> HopperSelfTest(const DeviceInfo& device) {
  if (device.nvidia_compute_capability != 90) return std::nullopt;
  HostTensor input(DataType::kF16, {1, kSide, kSide});
  for (int64_t i = 0; i < input.elements(); ++i) input.Set(i, static_cast<double>(i * i % 13 - 6));
  SelfTest test{.expected = HostTensor(DataType::kF32, {kSide, kSide})};
  for (int64_t i = 0; i < test.expected.elements(); ++i) {
    double sum = 0;
    for (int k = 0; k < kSide; ++k) {
      sum += input.Get(i / kSide * kSide + k) * input.Get(i % kSide * kSide + k);
    }
    test.expected.Set(i, kStages * sum);
  }
  const TensorView input_view{"input", input.info()};
  const TensorView result_view{"result", test.expected.info()};
  test.recipe.temporaries = {{"input", input_view.info, true, std::move(input)},
                             {"result", result_view.info, true}};
  if (!AddProduct(test.recipe, input_view, result_view).ok()) return std::nullopt;
  return test;
}

}  // namespace tessera
