// One run of a model on a device.

#ifndef TESSERA_GRAPH_MODEL_DEVICE_BACKEND_H_
#define TESSERA_GRAPH_MODEL_DEVICE_BACKEND_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "graph/flow/program.h"
#include "graph/flow/segment.h"
#include "graph/model/model_internals.h"
#include "graph/model/runner.h"
#include "graph/model/specializations.h"

namespace tessera::graph {

class DeviceBackend : public Backend {
 public:
  // `observer` and `cancelled` may be null, and must outlive the backend.
  DeviceBackend(Specializations& specializations, Runner& runner,
                const ModelInternals::Observer& observer, const std::function<bool()>& cancelled)
      : specializations_(specializations),
        runner_(runner),
        observer_(observer),
        cancelled_(cancelled) {}

  // As Model::Run and Model::RunOnDevice, for inputs that were checked.
  absl::StatusOr<HostTensors> RunToHost(const Program& program, const RunValues& inputs);
  absl::StatusOr<Tensors> RunToDevice(const Program& program, const RunValues& inputs,
                                      const Tensors& outputs);

  absl::StatusOr<RunValues> Run(const Segment& segment, const RunValues& inputs) override;
  absl::StatusOr<SharedTensor> Read(const RunValue& value) override;
  absl::StatusOr<RunValue> Upload(const RunValue& value) override;
  absl::Status Wait() override;

 private:
  struct Found {
    std::shared_ptr<Specializations::Entry> entry;
    std::shared_ptr<const Specialization> specialization;
  };

  absl::StatusOr<Found> Find(const Segment& segment, const RunValues& inputs);
  absl::StatusOr<const Executable*> Enqueue(const Segment& segment, const Found& found,
                                            const RunValues& inputs, const Tensors& outputs);
  // The same, with new tensors for the outputs that are not given. It returns them all.
  absl::StatusOr<Tensors> EnqueueToDevice(const Segment& segment, const Found& found,
                                          const RunValues& inputs, Tensors outputs);
  absl::StatusOr<HostTensors> RunAndWait(const Program& program, const RunValues& inputs);
  absl::StatusOr<HostTensors> RunSegmentAndWait(const Segment& segment, const RunValues& inputs);
  absl::StatusOr<Tensors> Deliver(const RunValues& results, const RunValues& inputs,
                                  const Tensors& outputs);
  absl::Status CheckNotCancelled() const;
  // The inputs, of which the large ones are also on the device if it can read them where they lie.
  absl::StatusOr<RunValues> InPlace(RunValues inputs);
  bool IsWorthWrapping(std::span<const std::byte> memory) const;

  Specializations& specializations_;
  Runner& runner_;
  const ModelInternals::Observer& observer_;
  const std::function<bool()>& cancelled_;
  bool met_f16_ = false;  // Whether a graph of this run has f16 values of its own.
  bool in_f32_ = false;
  bool wrapped_ = false;  // Whether kernels were given the host's memory.
  // The outputs that kernels write in place. After an error they outlive those kernels here.
  HostTensors written_;
};

// Writes the inputs that the executable has.
absl::Status UploadInputs(const Executable& executable, const RunValues& inputs);

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_MODEL_DEVICE_BACKEND_H_
