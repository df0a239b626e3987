#include "conformance/runner/serve.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <new>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "cl/ops/registry.h"
#include "cl/plan/plan.h"
#include "cl/runtime/files.h"
#include "conformance/check/check.h"
#include "conformance/repro/repro.h"
#include "conformance/runner/file_descriptor.h"
#include "conformance/runner/process.h"
#include "conformance/runner/protocol.h"
#include "core/npy.h"
#include "core/status.h"

namespace tessera::runner {
namespace {

using conformance::Cause;
using conformance::Outcome;
using conformance::Result;

// A context keeps every program, so a long run would fill the memory.
constexpr int64_t kMostPrograms = 1000;
constexpr size_t kMostSavedBytes = size_t{256} << 20;
constexpr size_t kMostComplaintBytes = 1000;

void Answer(char kind, absl::string_view text = "") {
  SendLine(kChannel, kind + std::string(text));
}

// The parent sends nothing more until it has an answer.
std::optional<std::string> NextRequest() {
  std::string line;
  std::array<char, 4096> chunk;
  while (!line.ends_with('\n')) {
    const ssize_t count = read(kChannel, chunk.data(), chunk.size());
    if (count > 0) {
      line.append(chunk.data(), count);
    } else if (count == 0 || errno != EINTR) {
      return std::nullopt;
    }
  }
  return line;
}

// Oclgrind tells of races and stray accesses only in its log, which each process would overwrite.
// With a log of its own, a worker knows which case to blame.
class OclgrindLog {
 public:
  OclgrindLog()
      : file_(memfd_create("oclgrind", MFD_CLOEXEC)),
        path_(absl::StrCat("/proc/self/fd/", file_.get())) {
    if (const char* users = std::getenv(kVariable)) users_path_ = users;
    if (file_.valid()) setenv(kVariable, path_.c_str(), /*replace=*/1);
  }

  // If Oclgrind has logged anything, fails the result with that and returns true.
  bool Blame(Result& result) const {
    if (lseek(file_.get(), 0, SEEK_END) <= 0) return false;
    const std::string text = ReadFile(path_).value_or("");
    if (!users_path_.empty()) std::ofstream(users_path_, std::ios::app) << text;
    absl::StrAppend(&result.message, result.message.empty() ? "" : "; ",
                    "Oclgrind: ", absl::StripAsciiWhitespace(text).substr(0, kMostComplaintBytes));
    result.outcome = Outcome::kFailed;
    result.cause = Cause::kWrong;
    return true;
  }

 private:
  static constexpr char kVariable[] = "OCLGRIND_LOG";

  FileDescriptor file_;
  std::string path_;
  std::string users_path_;
};

// The files of a case, each written as soon as it is known.
class FailureArtifacts {
 public:
  explicit FailureArtifacts(std::string directory) : directory_(std::move(directory)) {}

  const absl::Status& status() const { return status_; }

  void SaveKernels(const Case& c, const Recipe& recipe) {
    Remove(kernels_);
    std::set<absl::string_view> texts;  // Launches may share a program.
    for (const Launch& launch : recipe.launches) {
      const KernelSource& kernel = launch.kernel;
      if (!texts.insert(kernel.text).second) continue;
      Save(absl::StrCat("kernel_", kernels_.size() + 1, ".cl"),
           absl::StrCat("// ", FormatCase(c), "\n// Options: ", kernel.build_options, "\n",
                        kernel.text),
           kernels_);
    }
  }

  void StartPass() { Remove(tensors_); }

  void SaveTensor(const std::string& name, const HostTensor& tensor) {
    if (tensor.bytes().size() <= kMostSavedBytes) Save(name + ".npy", FormatNpy(tensor), tensors_);
  }

 private:
  void Save(const std::string& name, absl::string_view contents, std::vector<std::string>& paths) {
    paths.push_back(absl::StrCat(directory_, "/", name));
    status_.Update(ReplaceFile(paths.back(), contents, /*durable=*/false));
  }

  static void Remove(std::vector<std::string>& paths) {
    for (const std::string& path : std::exchange(paths, {})) unlink(path.c_str());
  }

  std::string directory_;
  std::vector<std::string> kernels_;
  std::vector<std::string> tensors_;
  absl::Status status_;
};

absl::StatusOr<Result> CheckRequest(const Context& context, const Request& request, const Case& c,
                                    const Implementation& plain, const GivenInputs& given) {
  conformance::CheckOptions options = {.seed = request.seed,
                                       .twice = request.twice,
                                       .times = request.times && request.save_in.empty()};
  if (given) {
    TESSERA_ASSIGN_OR_RETURN(options.inputs, given(c.problem));
  }
  FailureArtifacts artifacts(request.save_in);
  const bool save = !request.save_in.empty();
  if (save) {
    options.on_pass = [&] { artifacts.StartPass(); };
    options.on_tensor = [&](const std::string& name, const HostTensor& tensor) {
      artifacts.SaveTensor(name, tensor);
    };
  }
  // Reports the variant and saves the kernels just before the driver compiles them, as it may crash
  // or hang there.
  Implementation watched = plain;
  watched.write = [&](const Problem& problem, const DeviceInfo& device, const Variant& variant) {
    if (!c.variant) Answer(kVariant, FormatVariant(variant));
    absl::StatusOr<Recipe> recipe = plain.write(problem, device, variant);
    if (save && recipe.ok()) artifacts.SaveKernels({problem, variant}, *recipe);
    return recipe;
  };
  if (!save) return conformance::Check(context, c, watched, options);
  absl::StatusOr<Result> result = repro::CheckAndWriteRepro(
      context, c, watched, options,
      {.directory = request.save_in, .timeout_seconds = request.timeout_seconds});
  TESSERA_RETURN_IF_ERROR(artifacts.status());
  return result;
}

}  // namespace

absl::Status Serve(absl::FunctionRef<absl::StatusOr<Context>()> open,
                   absl::FunctionRef<absl::StatusOr<Implementation>(const Operator&)> find,
                   const GivenInputs& given) {
  if (struct stat channel = {}; fstat(kChannel, &channel) != 0 || !S_ISSOCK(channel.st_mode)) {
    return InvalidArgument("only `tessera conform` can start a worker");
  }
  // If the parent has died already, the channel has ended.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_NAME, "tessera-worker");
  // A driver's linker must not hold the channel open.
  fcntl(kChannel, F_SETFD, FD_CLOEXEC);
  const OclgrindLog log;
  TESSERA_ASSIGN_OR_RETURN(const Context context, open());
  const std::vector<Operator> operators = KnownOperators();
  const auto serve = [&](const std::string& text) -> absl::Status {
    TESSERA_ASSIGN_OR_RETURN(const Request request, ParseRequest(text));
    const absl::StatusOr<Case> c = ParseCase(request.line, operators);
    const absl::StatusOr<Implementation> implementation =
        c.ok() ? find(c->problem.op()) : c.status();
    Result result = {.line = request.line,
                     .message = std::string(implementation.status().message()),
                     .cause = Cause::kUnfit};
    bool spoilt = false;
    try {
      if (implementation.ok()) {
        TESSERA_ASSIGN_OR_RETURN(result,
                                 CheckRequest(context, request, *c, *implementation, given));
      }
    } catch (const std::bad_alloc&) {
      // That says nothing of the kernel.
      result.outcome = Outcome::kSkipped;
      result.message = "the host lacks the memory to check it";
      spoilt = true;
    }
    // Oclgrind falls silent after enough complaints. And after some errors, such as an illegal
    // address on NVIDIA, every later call in the process fails.
    spoilt |=
        log.Blame(result) || (result.outcome == Outcome::kFailed && result.cause == Cause::kError);
    const CacheStatistics programs = context.cache_statistics();
    Answer(
        spoilt || programs.compiled + programs.disk_hits >= kMostPrograms ? kLastRecord : kRecord,
        FormatRecord(0, request.line, result));
    return absl::OkStatus();
  };
  Answer(kReady, DeviceKey(PlanningInfo(context)));
  while (const std::optional<std::string> text = NextRequest()) {
    if (const absl::Status status = serve(*text); !status.ok())
      Answer(kFatalError, status.message());
  }
  return absl::OkStatus();
}

}  // namespace tessera::runner
