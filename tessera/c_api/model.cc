// Models and their ports.

#include "graph/model/model.h"

#include <algorithm>
#include <list>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tessera/c_api/boundary.h"

namespace tessera::c_api {

// C's views of a model's ports, which must outlive them.
class PortList {
 public:
  template <typename Ports>
  explicit PortList(const Ports& ports) {
    for (const auto& port : ports) {
      std::vector<int64_t>& shape = shapes_.emplace_back();
      std::vector<const char*>& symbols = symbols_.emplace_back();
      for (size_t axis = 0; port.shape && axis < port.shape->size(); ++axis) {
        shape.push_back(std::max<int64_t>((*port.shape)[axis].size, -1));
        symbols.push_back((*port.shape)[axis].symbol.c_str());
      }
      views_.push_back({.name = port.name.c_str(),
                        .dtype = port.has_dtype ? ToC(port.dtype) : 0,
                        .rank = port.shape ? static_cast<int32_t>(shape.size()) : -1,
                        .shape = shape.data(),
                        .symbols = symbols.data()});
    }
  }

  const tessera_port* Get(size_t index) const { return ItemOrNull(views_, index); }

 private:
  std::list<std::vector<int64_t>> shapes_;
  std::list<std::vector<const char*>> symbols_;
  std::vector<tessera_port> views_;
};

}  // namespace tessera::c_api

struct tessera_model {  // NOLINT(readability-identifier-naming)
  std::shared_ptr<const tessera::TuningTable> tuning;
  tessera::graph::Model model;
  tessera::c_api::PortList inputs{model.inputs()};
  tessera::c_api::PortList optional_inputs{model.optional_inputs()};
  tessera::c_api::PortList outputs{model.outputs()};
};

namespace tessera::c_api {
#pragma GCC visibility push(default)
extern "C" {

tessera_error* tessera_model_load(const tessera_context* context, const char* path, uint32_t flags,
                                  const tessera_tuning* tuning, tessera_model** model) {
  return Make(model, [&]() -> absl::StatusOr<tessera_model*> {
    TESSERA_RETURN_IF_NULL(context);
    TESSERA_RETURN_IF_NULL(path);
    if (flags != 0 && flags != TESSERA_MODEL_F16) {
      return InvalidArgument("flags is ", flags, ", but must be 0 or TESSERA_MODEL_F16");
    }
    const auto table = tuning == nullptr ? nullptr : tuning->table;
    const graph::ModelOptions options = {
        .compile = {.f16 = flags == TESSERA_MODEL_F16, .tuning = table.get()}};
    TESSERA_ASSIGN_OR_RETURN(graph::Model loaded,
                             graph::Model::Load(context->context, path, options));
    return new tessera_model{table, std::move(loaded)};
  });
}

const tessera_port* tessera_model_input(const tessera_model* model, size_t index) {
  return model == nullptr ? nullptr : model->inputs.Get(index);
}

const tessera_port* tessera_model_optional_input(const tessera_model* model, size_t index) {
  return model == nullptr ? nullptr : model->optional_inputs.Get(index);
}

const tessera_port* tessera_model_output(const tessera_model* model, size_t index) {
  return model == nullptr ? nullptr : model->outputs.Get(index);
}

tessera_error* tessera_model_run(tessera_model* model, const tessera_host_tensor* inputs,
                                 size_t count, tessera_outputs** outputs) {
  return Make(outputs, [&]() -> absl::StatusOr<tessera_outputs*> {
    TESSERA_RETURN_IF_NULL(model);
    TESSERA_ASSIGN_OR_RETURN(const HostTensors given, FromC(inputs, count));
    TESSERA_ASSIGN_OR_RETURN(HostTensors results, model->model.Run(given));
    std::vector<std::string> order;
    for (const auto& port : model->model.outputs()) order.push_back(port.name);
    return NewOutputs(std::move(results), order);
  });
}

void tessera_model_release(tessera_model* model) { delete model; }

}  // extern "C"
#pragma GCC visibility pop
}  // namespace tessera::c_api
