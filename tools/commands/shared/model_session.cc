#include "tools/commands/shared/model_session.h"

#include <set>

#include "absl/strings/str_cat.h"
#include "core/status.h"
#include "tools/commands/shared/case_session.h"
#include "tools/io/console.h"

namespace tessera {

absl::StatusOr<ModelSession> ModelSession::Open(const CommonFlags& flags) {
  if (flags.dtypes.size() > 1) return InvalidArgument("--dtype takes one type for a model here");
  const DataType dtype = flags.dtypes.empty() ? DataType::kF32 : flags.dtypes.front();
  TESSERA_RETURN_IF_ERROR(CheckModelType(dtype));
  TESSERA_ASSIGN_OR_RETURN(Context context, OpenContext(flags));
  ModelSession session(std::move(context));
  if (!flags.tuning.empty()) {
    TESSERA_ASSIGN_OR_RETURN(TuningTable table, LoadTuning(flags.tuning, session.context_.info()));
    session.tuning_ = std::make_shared<const TuningTable>(std::move(table));
  }
  session.options_ = {.compile = {.optimize = !flags.model.no_optimize,
                                  .f16 = dtype == DataType::kF16,
                                  .tuning = session.tuning_.get()}};
  return session;
}

absl::StatusOr<graph::Model> ModelSession::Load(const std::string& path) const {
  return graph::Model::Load(context_, path, options_);
}

absl::StatusOr<std::shared_ptr<const graph::Executable>> ModelSession::Prepare(
    graph::Model& model, const HostTensors& inputs) const {
  const ProgressLine progress_line("Compiling the model", [&] {
    const CacheStatistics programs = context_.cache_statistics();
    return absl::StrCat(": ", programs.compiled, " programs built, ", programs.disk_hits,
                        " cached");
  });
  TESSERA_ASSIGN_OR_RETURN(auto executable, model.Prepare(inputs));
  PrintWarningsOf(*executable);
  return executable;
}

void PrintWarningsOf(const graph::Executable& executable) {
  std::set<std::string> seen;
  for (const auto& step : executable.steps()) {
    for (const std::string& warning : step.plan.warnings()) {
      if (seen.insert(warning).second) PrintWarnings({warning});
    }
  }
}

absl::Status CheckModelType(DataType dtype) {
  if (dtype == DataType::kF32 || dtype == DataType::kF16) return absl::OkStatus();
  return InvalidArgument("--dtype is ", NameOf(dtype), ", but a model runs in f32 or f16");
}

std::string TypeAndShape(const HostTensor& tensor) {
  return absl::StrCat(NameOf(tensor.dtype()), " ", FormatDims(tensor.shape()));
}

}  // namespace tessera
