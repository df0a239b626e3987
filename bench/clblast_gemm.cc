// Times CLBlast's f32 GEMM, C = A x transpose(B), for peers.py.
//
//   clblast_gemm DEVICE BATCHxMxNxKxRUNSxSAMPLES...
//
// Prints a line of JSON about the library, then one for each shape: `median_us` if the result was
// right, and otherwise `error`. The method and the data are those of `tessera bench`.

#include <clblast.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <future>
#include <iostream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "cl/runtime/context.h"
#include "cl/runtime/tensor.h"
#include "cl/tuner/scratch.h"
#include "core/ops/matrix.h"
#include "core/status.h"
#include "nlohmann/json.hpp"

namespace tessera {
namespace {

constexpr auto kRowMajor = clblast::Layout::kRowMajor;
constexpr auto kAsIs = clblast::Transpose::kNo;
constexpr auto kTransposed = clblast::Transpose::kYes;

absl::Status BlasStatus(clblast::StatusCode code) {
  if (code == clblast::StatusCode::kSuccess) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("CLBlast returned ", static_cast<int>(code)));
}

absl::StatusOr<cl_ulong> EndNanoseconds(const Event& event) {
  TESSERA_RETURN_IF_ERROR(event.Wait());
  cl_ulong time = 0;
  TESSERA_RETURN_IF_ERROR(ClStatus(
      clGetEventProfilingInfo(event.get(), CL_PROFILING_COMMAND_END, sizeof(time), &time, nullptr),
      "clGetEventProfilingInfo"));
  return time;
}

class PeerGemm {
 public:
  PeerGemm(Context context, const Dims& sizes)
      : context_(std::move(context)), batch_(sizes[0]), m_(sizes[1]), n_(sizes[2]), k_(sizes[3]) {}

  absl::Status Allocate() {
    TESSERA_ASSIGN_OR_RETURN(
        const Problem problem,
        Problem::Create(Gemm{.transpose_b = true},
                        {{"a", TensorInfo(DataType::kF32, {batch_, m_, k_})},
                         {"b", TensorInfo(DataType::kF32, {batch_, n_, k_})}}));
    TESSERA_ASSIGN_OR_RETURN(tensors_, ScratchTensors(context_, problem, ScratchData::kRandom));
    // Some of CLBlast's kernels read C even when beta is 0.
    TESSERA_RETURN_IF_ERROR(tensors_.at("dst").Upload(std::vector<float>(batch_ * m_ * n_)));

    // With its workspace supplied, CLBlast allocates nothing in a run. Batches cannot be given one.
    size_t bytes = 0;
    cl_command_queue queue = context_.queue();
    TESSERA_RETURN_IF_ERROR(BlasStatus(clblast::GemmTempBufferSize<float>(
        kRowMajor, kAsIs, kTransposed, m_, n_, k_, 0, k_, 0, k_, 0, n_, &queue, bytes)));
    const TensorInfo info(DataType::kU8, {std::max<int64_t>(bytes, 1)});
    TESSERA_ASSIGN_OR_RETURN(const Tensor workspace, Tensor::Allocate(context_, info));
    tensors_.emplace("workspace", workspace);
    return absl::OkStatus();
  }

  // The event is that of the run's last kernel.
  absl::Status Enqueue(Event* done = nullptr) const {
    cl_command_queue queue = context_.queue();
    cl_event event = nullptr;
    cl_event* wanted = done != nullptr ? &event : nullptr;
    cl_mem a = tensors_.at("a").memory();
    cl_mem b = tensors_.at("b").memory();
    cl_mem c = tensors_.at("dst").memory();
    TESSERA_RETURN_IF_ERROR(BlasStatus(
        batch_ == 1
            ? clblast::Gemm(kRowMajor, kAsIs, kTransposed, m_, n_, k_, 1.0f, a, 0, k_, b, 0, k_,
                            0.0f, c, 0, n_, &queue, wanted, tensors_.at("workspace").memory())
            : clblast::GemmStridedBatched(kRowMajor, kAsIs, kTransposed, m_, n_, k_, 1.0f, a, 0, k_,
                                          m_ * k_, b, 0, k_, n_ * k_, 0.0f, c, 0, n_, m_ * n_,
                                          batch_, &queue, wanted)));
    if (done != nullptr) *done = Event(EventHandle::Adopt(event));
    return absl::OkStatus();
  }

  // Compares elements spread over the whole result, the last included, with sums in f64.
  absl::Status Verify() const {
    TESSERA_ASSIGN_OR_RETURN(const HostTensor a, tensors_.at("a").Download());
    TESSERA_ASSIGN_OR_RETURN(const HostTensor b, tensors_.at("b").Download());
    TESSERA_ASSIGN_OR_RETURN(const HostTensor c, tensors_.at("dst").Download());
    constexpr int64_t kIntervals = 127;
    for (int64_t i = 0; i <= kIntervals; ++i) {
      const int64_t index = (c.elements() - 1) * i / kIntervals;
      const int64_t a_row = index / n_;
      const int64_t b_row = a_row / m_ * n_ + index % n_;
      double sum = 0;
      double magnitude = 0;
      for (int64_t j = 0; j < k_; ++j) {
        const double term = a.Get(a_row * k_ + j) * b.Get(b_row * k_ + j);
        sum += term;
        magnitude += std::abs(term);
      }
      if (!(std::abs(c.Get(index) - sum) <= 1e-5 * magnitude)) {
        return absl::InternalError(
            absl::StrCat("element ", index, " is ", c.Get(index), ", not ", sum));
      }
    }
    return absl::OkStatus();
  }

  // CLBlast gives an event only for its last kernel. So a sample has one run more, and lasts from
  // the end of that one to the end of the last, which covers every kernel of `runs` runs.
  absl::StatusOr<double> SampleMicroseconds(int64_t runs) const {
    cl_int code = CL_SUCCESS;
    const Event gate(EventHandle::Adopt(clCreateUserEvent(context_.get(), &code)));
    TESSERA_RETURN_IF_ERROR(ClStatus(code, "clCreateUserEvent"));

    // A user event holds the queue back while the runs are enqueued. A driver may block when
    // CLBlast frees a buffer that is waiting for it, so another thread completes the event, once
    // all is queued or a second has passed.
    std::promise<void> queued;
    const auto opener = std::async(std::launch::async, [&gate, signal = queued.get_future()] {
      signal.wait_for(std::chrono::seconds(1));
      clSetUserEventStatus(gate.get(), CL_COMPLETE);
    });
    Event first;
    Event last;
    TESSERA_RETURN_IF_ERROR(context_.EnqueueBarrier({&gate, 1}));
    TESSERA_RETURN_IF_ERROR(Enqueue(&first));
    for (int64_t run = 1; run <= runs; ++run) {
      TESSERA_RETURN_IF_ERROR(Enqueue(run == runs ? &last : nullptr));
    }
    queued.set_value();
    TESSERA_ASSIGN_OR_RETURN(const cl_ulong end, EndNanoseconds(last));
    TESSERA_ASSIGN_OR_RETURN(const cl_ulong start, EndNanoseconds(first));
    return static_cast<double>(end - start) / 1e3 / static_cast<double>(runs);
  }

 private:
  Context context_;
  int64_t batch_;
  int64_t m_;
  int64_t n_;
  int64_t k_;
  Tensors tensors_;
};

absl::StatusOr<double> MedianMicroseconds(const Context& context, const char* argument) {
  TESSERA_ASSIGN_OR_RETURN(const Dims sizes, ParseDims(argument));
  if (sizes.size() != 6 || *std::min_element(sizes.begin(), sizes.end()) < 1) {
    return InvalidArgument("'", argument, "' is not BATCHxMxNxKxRUNSxSAMPLES, all positive");
  }
  PeerGemm gemm(context, sizes);
  TESSERA_RETURN_IF_ERROR(gemm.Allocate());
  TESSERA_RETURN_IF_ERROR(gemm.Enqueue());
  TESSERA_RETURN_IF_ERROR(gemm.Verify());
  std::vector<double> samples(sizes[5]);
  for (double& sample : samples) {
    TESSERA_ASSIGN_OR_RETURN(sample, gemm.SampleMicroseconds(sizes[4]));
  }
  std::sort(samples.begin(), samples.end());
  return (samples[samples.size() / 2] + samples[(samples.size() - 1) / 2]) / 2;
}

void PrintJson(const char* key, const nlohmann::json& value) {
  std::cout << nlohmann::json{{key, value}} << std::endl;
}

absl::Status Main(int argc, char** argv) {
  if (argc < 3) return InvalidArgument("usage: clblast_gemm DEVICE BATCHxMxNxKxRUNSxSAMPLES...");
  TESSERA_ASSIGN_OR_RETURN(Context context, Context::Create(argv[1]));
  TESSERA_ASSIGN_OR_RETURN(context, context.WithNewQueue(CL_QUEUE_PROFILING_ENABLE));
  PrintJson("version", absl::StrCat(CLBLAST_VERSION_MAJOR, ".", CLBLAST_VERSION_MINOR, ".",
                                    CLBLAST_VERSION_PATCH));
  for (int i = 2; i < argc; ++i) {
    const absl::StatusOr<double> time = MedianMicroseconds(context, argv[i]);
    if (time.ok()) {
      PrintJson("median_us", *time);
    } else {
      PrintJson("error", std::string(time.status().message()));
    }
  }
  // Otherwise its programs are released at exit, perhaps after the driver has gone.
  return BlasStatus(clblast::ClearCache());
}

}  // namespace
}  // namespace tessera

int main(int argc, char** argv) {
  const absl::Status status = tessera::Main(argc, argv);
  if (!status.ok()) std::cerr << "clblast_gemm: " << status.message() << '\n';
  return status.ok() ? 0 : 2;
}
