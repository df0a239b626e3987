// The interpreter of programs.

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <limits>
#include <memory>
#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "core/status.h"
#include "core/text.h"
#include "graph/flow/program.h"
#include "graph/flow/shape_backend.h"
#include "graph/flow/stacker.h"
#include "graph/flow/tensor_list.h"

namespace tessera::graph {
namespace flow {
namespace {

constexpr int64_t kIterationsPerWait = 64;
// A dry run sees zeros for data, on which an inner loop might never end.
constexpr int kMostDryRunSteps = 1024;

using Held = std::variant<std::monostate, RunValue, TensorList>;

RunValue OnHost(HostTensor tensor) {
  return {.host = std::make_shared<const HostTensor>(std::move(tensor))};
}

RunValue NumberOnHost(DataType type, const Dims& shape, int64_t number) {
  const auto value = static_cast<double>(number);
  return OnHost(HostTensor(type, shape, {&value, 1}));
}

// A stack of no parts. As in ONNX Runtime, a dimension that is declared as open is 0. `example`
// tells what is not declared at all, if it is a tensor.
RunValue EmptyStack(const Port& part, const Held& example) {
  const auto* tensor = std::get_if<RunValue>(&example);
  Dims shape = {0};
  if (part.shape) {
    for (const Dimension& dimension : *part.shape)
      shape.push_back(std::max<int64_t>(dimension.size, 0));
  } else if (tensor != nullptr) {
    std::ranges::copy(tensor->info().shape, std::back_inserter(shape));
  }
  shape.resize(std::min<size_t>(shape.size(), kMaxRank));
  return OnHost(HostTensor(tensor != nullptr ? tensor->info().dtype : part.dtype, shape));
}

absl::Status CheckCancelled(const std::function<bool()>& cancelled) {
  return cancelled && cancelled() ? absl::CancelledError("the run was cancelled")
                                  : absl::OkStatus();
}

class Interpreter {
 public:
  Interpreter(std::vector<Held> registers, Backend& backend, const std::function<bool()>& cancelled)
      : backend_(backend), cancelled_(cancelled), registers_(std::move(registers)) {}

  absl::StatusOr<std::vector<Held>> Call(const Block& block, std::vector<Held> inputs) {
    TESSERA_RETURN_IF_ERROR(Enter(block, std::move(inputs)));
    return Leave(block);
  }

 private:
  using Kind = Instruction::Kind;

  absl::Status Enter(const Block& block, std::vector<Held> inputs) {
    Store(block.inputs, std::move(inputs));
    for (const Instruction& instruction : block.instructions) {
      const absl::Status status = Execute(instruction);
      if (!status.ok())
        return instruction.label.empty() ? status : WithContext(instruction.label, status);
      for (const Register id : instruction.releases) registers_[id] = {};
    }
    return absl::OkStatus();
  }

  std::vector<Held> Leave(const Block& block) {
    std::vector<Held> results = Fetch(block.outputs);
    Store(block.inputs, {});
    for (const Instruction& instruction : block.instructions) Store(instruction.outputs, {});
    return results;
  }

  std::vector<Held> Fetch(std::span<const Register> ids) const {
    std::vector<Held> values;
    for (const Register id : ids) values.push_back(id == kLeftOut ? Held() : registers_[id]);
    return values;
  }

  // Clears those for which there is no value.
  void Store(const std::vector<Register>& ids, std::vector<Held> values) {
    values.resize(ids.size());
    for (size_t i = 0; i < ids.size(); ++i) {
      if (ids[i] != kLeftOut) registers_[ids[i]] = std::move(values[i]);
    }
  }

  template <typename T>
  T* Find(Register id) {
    return id == kLeftOut ? nullptr : std::get_if<T>(&registers_[id]);
  }

  // The register keeps the copy, so a loop that reads it again does not wait.
  absl::Status Download(RunValue& value) {
    if (value.host != nullptr) return absl::OkStatus();
    TESSERA_ASSIGN_OR_RETURN(value.host, backend_.Read(value));
    return absl::OkStatus();
  }

  absl::StatusOr<int64_t> ReadNumber(Register id, const char* what, bool is_condition = false) {
    RunValue* value = Find<RunValue>(id);
    if (value == nullptr) return InvalidArgument(what, " is not a tensor");
    const TensorInfo& info = value->info();
    if (info.elements() != 1 ||
        (is_condition ? info.dtype != DataType::kBool : !IsInteger(info.dtype))) {
      return InvalidArgument(what, " is ", NameOf(info.dtype), " ", FormatDims(info.shape),
                             ", but must be one ", is_condition ? "bool" : "integer");
    }
    TESSERA_RETURN_IF_ERROR(Download(*value));
    return static_cast<int64_t>(std::clamp(value->host->Get(0), -0x1p62, 0x1p62));
  }

  absl::StatusOr<int64_t> ReadCondition(Register id) {
    return ReadNumber(id, "the condition", /*is_condition=*/true);
  }

  absl::Status Execute(const Instruction& instruction) {
    if (instruction.kind == Kind::kSegment) return RunSegment(instruction);
    if (instruction.kind == Kind::kLoop) return RunLoop(instruction);
    std::vector<Held> results;
    if (instruction.kind == Kind::kIf) {
      TESSERA_ASSIGN_OR_RETURN(const int64_t holds, ReadCondition(instruction.inputs[0]));
      TESSERA_ASSIGN_OR_RETURN(results, Call(instruction.bodies[holds != 0 ? 0 : 1], {}));
    } else {
      TESSERA_ASSIGN_OR_RETURN(results.emplace_back(), ApplyToSequence(instruction));
    }
    Store(instruction.outputs, std::move(results));
    return absl::OkStatus();
  }

  absl::Status RunSegment(const Instruction& instruction) {
    TESSERA_RETURN_IF_ERROR(CheckCancelled(cancelled_));
    RunValues inputs;
    for (size_t i = 0; i < instruction.inputs.size(); ++i) {
      const std::string& name = instruction.input_names[i];
      if (RunValue* tensor = Find<RunValue>(instruction.inputs[i])) {
        if (instruction.segment.static_inputs.contains(name))
          TESSERA_RETURN_IF_ERROR(Download(*tensor));
        inputs.emplace(name, *tensor);
      } else if (const TensorList* list = Find<TensorList>(instruction.inputs[i])) {
        inputs.emplace(ElementName(name, {}), OnHost(HostTensor(DataType::kS64, {0})));
        for (size_t k = 0; k < list->elements().size(); ++k)
          inputs.emplace(ElementName(name, k), list->elements()[k]);
      }
    }
    TESSERA_ASSIGN_OR_RETURN(RunValues outputs, backend_.Run(instruction.segment, inputs));
    std::vector<Held> results;
    for (const std::string& name : instruction.output_names) {
      Held& result = results.emplace_back();
      if (const auto tensor = outputs.find(name); tensor != outputs.end()) {
        result = std::move(tensor->second);
      } else if (outputs.contains(ElementName(name, {}))) {
        TensorList list;
        for (size_t k = 0; outputs.contains(ElementName(name, k)); ++k)
          list = list.Inserted(k, outputs.at(ElementName(name, k)));
        result = std::move(list);
      }
    }
    Store(instruction.outputs, std::move(results));
    return absl::OkStatus();
  }

  // What each iteration reads must not cross from the host each time.
  absl::Status UploadOperands(const Instruction& loop) {
    for (const auto* ids : {&loop.inputs, &loop.captures}) {
      for (const Register id : *ids) {
        RunValue* value = Find<RunValue>(id);
        if (value == nullptr || value->device || value->info().elements() <= 1) continue;
        TESSERA_ASSIGN_OR_RETURN(*value, backend_.Upload(*value));
      }
    }
    return absl::OkStatus();
  }

  absl::Status RunLoop(const Instruction& loop) {
    int64_t limit = std::numeric_limits<int64_t>::max();
    int64_t goes_on = 1;
    if (loop.inputs[0] != kLeftOut) {
      TESSERA_ASSIGN_OR_RETURN(limit, ReadNumber(loop.inputs[0], "the trip count"));
    }
    if (loop.inputs[1] != kLeftOut) {
      TESSERA_ASSIGN_OR_RETURN(goes_on, ReadCondition(loop.inputs[1]));
    }
    const bool iterates = limit > 0 && goes_on != 0;
    if (iterates) TESSERA_RETURN_IF_ERROR(UploadOperands(loop));
    std::vector<Held> carried = Fetch(std::span(loop.inputs).subspan(1));  // With the condition.
    if (loop.inputs[1] == kLeftOut)
      carried[0] = NumberOnHost(DataType::kBool, loop.condition_shape, 1);
    if (!iterates) {
      Store(loop.outputs, ResultsOfNoIterations(loop, std::move(carried)));
      return absl::OkStatus();
    }
    std::vector<Stacker> stackers;
    for (const ScanOutput& output : loop.scan_outputs) stackers.emplace_back(output, backend_);
    for (int64_t i = 0; i < limit && goes_on != 0; ++i) {
      const absl::StatusOr<int64_t> next = Iterate(loop, i, carried, stackers);
      if (!next.ok()) return WithContext(absl::StrCat("iteration ", i), next.status());
      goes_on = *next;
    }
    carried.erase(carried.begin());
    for (Stacker& stacker : stackers) {
      TESSERA_ASSIGN_OR_RETURN(carried.emplace_back(), stacker.Finish());
    }
    Store(loop.outputs, std::move(carried));
    return absl::OkStatus();
  }

  std::vector<Held> ResultsOfNoIterations(const Instruction& loop, std::vector<Held> carried) {
    const auto is_declared = [](const ScanOutput& output) {
      return output.part.has_dtype && output.part.shape;
    };
    std::vector<Held> examples;
    if (!std::ranges::all_of(loop.scan_outputs, is_declared)) examples = DryRun(loop, carried);
    examples.resize(loop.bodies[0].outputs.size());
    for (const ScanOutput& output : loop.scan_outputs)
      carried.emplace_back(EmptyStack(output.part, examples[carried.size()]));
    carried.erase(carried.begin());
    return carried;
  }

  // The types and shapes that a first iteration would give. Empty if the body is not valid for
  // these inputs, which is no error, as it does not run.
  std::vector<Held> DryRun(const Instruction& loop, std::vector<Held> carried) {
    ShapeBackend shapes(backend_);
    int steps = 0;
    const std::function<bool()> too_long = [&] {
      return ++steps > kMostDryRunSteps || (cancelled_ && cancelled_());
    };
    carried.insert(carried.begin(), NumberOnHost(DataType::kS64, loop.counter_shape, 0));
    return Interpreter(registers_, shapes, too_long)
        .Call(loop.bodies[0], std::move(carried))
        .value_or(std::vector<Held>());
  }

  // Returns the next condition.
  absl::StatusOr<int64_t> Iterate(const Instruction& loop, int64_t number,
                                  std::vector<Held>& carried, std::vector<Stacker>& stackers) {
    TESSERA_RETURN_IF_ERROR(CheckCancelled(cancelled_));
    if (++iterations_ % kIterationsPerWait == 0) TESSERA_RETURN_IF_ERROR(backend_.Wait());
    const Block& body = loop.bodies[0];
    const size_t count = carried.size();
    carried.insert(carried.begin(), NumberOnHost(DataType::kS64, loop.counter_shape, number));
    TESSERA_RETURN_IF_ERROR(Enter(body, std::move(carried)));
    TESSERA_ASSIGN_OR_RETURN(const int64_t goes_on, ReadCondition(body.outputs[0]));
    carried = Leave(body);
    for (size_t i = 0; i < stackers.size(); ++i) {
      const auto* part = std::get_if<RunValue>(&carried[count + i]);
      const absl::Status status =
          part != nullptr ? stackers[i].Add(*part) : InvalidArgument("it is not a tensor");
      if (!status.ok()) return WithContext(absl::StrCat("scan output ", i), status);
    }
    carried.resize(count);
    return goes_on;
  }

  absl::StatusOr<Held> ApplyToSequence(const Instruction& instruction) {
    const auto input = [&](size_t index) {
      return index < instruction.inputs.size() ? instruction.inputs[index] : kLeftOut;
    };
    if (instruction.kind == Kind::kAtOrSame && Find<RunValue>(input(0)) != nullptr)
      return registers_[input(0)];
    const TensorList* list = Find<TensorList>(input(0));
    if (list == nullptr) return InvalidArgument("input 0 is not a sequence");
    const int64_t size = std::ssize(list->elements());
    if (instruction.kind == Kind::kLength) return Held(NumberOnHost(DataType::kS64, {}, size));

    const bool inserts = instruction.kind == Kind::kInsert;
    const int64_t last = inserts ? size : size - 1;
    int64_t position = last;
    if (const Register given = input(inserts ? 2 : 1);
        given != kLeftOut || (!inserts && instruction.kind != Kind::kErase)) {
      TESSERA_ASSIGN_OR_RETURN(position, ReadNumber(given, "the position"));
    }
    if (position < -size || position > last)
      return InvalidArgument("position ", position, " is outside a sequence of ", size);
    if (position < 0) position += size;
    if (instruction.kind == Kind::kErase) return Held(list->Erased(position));
    if (!inserts) return Held(list->elements()[position]);
    const RunValue* tensor = Find<RunValue>(input(1));
    if (tensor == nullptr) return InvalidArgument("input 1 is not a tensor");
    return Held(list->Inserted(position, *tensor));
  }

  Backend& backend_;
  const std::function<bool()>& cancelled_;
  std::vector<Held> registers_;
  int64_t iterations_ = 0;  // Of all loops.
};

absl::StatusOr<RunValues> RunMain(const Program& program, const RunValues& inputs, Backend& backend,
                                  const std::function<bool()>& cancelled) {
  std::vector<Held> given;
  for (const std::string& name : program.inputs)
    given.push_back(inputs.contains(name) ? Held(inputs.at(name)) : Held());
  std::vector<Held> registers(program.registers);
  for (const auto& [id, data] : program.constants) registers[id] = RunValue{.host = data};
  TESSERA_ASSIGN_OR_RETURN(
      std::vector<Held> results,
      Interpreter(std::move(registers), backend, cancelled).Call(*program.main, std::move(given)));
  RunValues outputs;
  for (size_t i = 0; i < results.size(); ++i) {
    const Port& port = program.outputs[i];
    auto* tensor = std::get_if<RunValue>(&results[i]);
    if (tensor == nullptr)
      return Unimplemented("output ", Quote(port.name), ": it is not a tensor");
    if (port.has_dtype && tensor->info().dtype != port.dtype) {
      return InvalidArgument("output ", Quote(port.name), ": it is declared as ",
                             NameOf(port.dtype), ", but is ", NameOf(tensor->info().dtype));
    }
    outputs.emplace(port.name, std::move(*tensor));
  }
  return outputs;
}

}  // namespace
}  // namespace flow

absl::StatusOr<RunValues> Interpret(const Program& program, const RunValues& inputs,
                                    Backend& backend, const std::function<bool()>& cancelled) {
  TESSERA_RETURN_IF_ERROR(flow::CheckCancelled(cancelled));
  return program.main ? flow::RunMain(program, inputs, backend, cancelled)
                      : backend.Run(program.whole, inputs);
}

}  // namespace tessera::graph
