// Turns the runtime's calls to OpenCL, and the harness's checks, into the steps of a repro.c.
//
//   Recorder recorder(file);            // It traces this thread while it lives.
//   options.observer = &recorder;
//   conformance::Check(context, c, options);
//
// All memory that the kernels use must be made while it lives.

#ifndef TESSERA_CONFORMANCE_REPRO_RECORDER_H_
#define TESSERA_CONFORMANCE_REPRO_RECORDER_H_

#include <CL/cl.h>

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "cl/runtime/tracer.h"
#include "conformance/check/run_observer.h"
#include "conformance/repro/source_file.h"

namespace tessera::repro {

class Recorder : public Tracer, public conformance::RunObserver {
 public:
  explicit Recorder(SourceFile& file);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder() override;

  void CreatingBuffer(cl_mem_flags flags, size_t bytes, const void* contents) override;
  void CreatingSubBuffer(cl_mem parent, const cl_buffer_region& region) override;
  void CreatingImage(cl_mem_flags flags, const cl_image_format& format,
                     const cl_image_desc& description) override;
  void CreatedMemory(cl_mem memory) override;
  void Uploading(const Tensor& tensor, std::span<const std::byte> elements) override;
  void CreatingKernel(const KernelSource& source) override;
  void CreatedKernel(cl_kernel kernel) override;
  void Passing(cl_kernel handle, const KernelArgument& argument, const std::string& bytes) override;
  void Launching(const Kernel& kernel) override;

  void Allocating(const std::string& slot, const TensorInfo& info) override;
  void StartingPass(const std::string& name) override;
  void Expecting(const Output& output) override;
  void Running(const Binding& binding, const Tensors& guarded, bool again) override;

 private:
  struct Memory {
    std::string name = "NULL";
    std::string owner;       // Its slot, or what else it is for.
    std::string allocation;  // The name of the buffer or image that it lies in.
    size_t first_byte = 0;   // In that.
  };

  struct Program {
    std::string name;
    bool bound = false;  // Whether a kernel of it has been given all its arguments.
  };

  struct BoundKernel {
    Program* program = nullptr;
    std::string function;
    std::string passing;
    size_t argument_count = 0;
    std::string name;
    std::optional<size_t> step;  // None until it is used.
    std::vector<std::string> arguments;
    std::string memories;
  };

  struct Expectation {
    std::string data;
    double rms_bound = 0;
    bool rest_finite = false;
    bool has_fault = false;
  };

  // `parent` may be null.
  void Create(absl::string_view kind, cl_mem parent, size_t origin, const std::string& call);
  void Declare(BoundKernel& kernel);
  void AddLaunch(const Kernel& kernel);
  void AddChecks(const std::string& slot, const Tensor& tensor, bool again);

  SourceFile& file_;
  Tracer* outer_;

  std::string owner_;  // Of the memory that is made next.
  std::map<std::string, DataType> slot_types_;
  Memory new_memory_;
  std::map<cl_mem, Memory> memories_;
  std::set<std::string> error_records_;
  std::map<std::string, std::string> layouts_;  // The name of each slot's `struct tensor`.

  std::map<std::string, Program> programs_;  // By all that their build depends on.
  BoundKernel new_kernel_;
  std::map<cl_kernel, BoundKernel> kernels_;
  size_t launches_written_ahead_ = 0;

  std::map<std::string, Expectation> expectations_;  // Of this pass, by slot.
};

}  // namespace tessera::repro

#endif  // TESSERA_CONFORMANCE_REPRO_RECORDER_H_
