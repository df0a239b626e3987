#include "graph/import/onnx/reader/contrib_ops.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_cat.h"

namespace tessera::graph::onnx {
namespace {

// Each operand is three inputs: integers, scale and zero point. The result has the last two.
struct QLinearOp {
  absl::string_view name;
  const char* real = nullptr;
  size_t operands = 0;  // 0 means any number, which follow the result's scale and zero point.
};

constexpr auto kQLinearOps = std::to_array<QLinearOp>({
    {"com.microsoft.QGemm", "Gemm", 2},
    {"com.microsoft.QLinearAdd", "Add", 2},
    {"com.microsoft.QLinearAveragePool", "AveragePool", 1},
    {"com.microsoft.QLinearConcat", "Concat"},
    {"com.microsoft.QLinearGlobalAveragePool", "GlobalAveragePool", 1},
    {"com.microsoft.QLinearLeakyRelu", "LeakyRelu", 1},
    {"com.microsoft.QLinearMul", "Mul", 2},
    {"com.microsoft.QLinearSigmoid", "Sigmoid", 1},
    {"com.microsoft.QLinearSoftmax", "Softmax", 1},
});

// The opset whose operators mean what ONNX Runtime's do, whichever the model imports.
constexpr int64_t kRuntimeOpset = 21;

class Expansion {
 public:
  Expansion(const Node& node, std::vector<Node>& nodes) : node_(node), nodes_(nodes) {}

  void Expand(const QLinearOp& op) {
    Node real = {.type = op.real, .attributes = node_.attributes};
    // With another value it stays, and the translator refuses it.
    if (Integer("channels_last") == 0) real.attributes.erase("channels_last");
    if (real.type == "Softmax") {
      real.attributes.try_emplace("axis", int64_t{-1});
      real.opset = Integer("opset");
      real.attributes.erase("opset");
    }
    const bool gemm = real.type == "Gemm";
    size_t result = 3 * op.operands;
    const size_t end = op.operands > 0 ? result : node_.inputs.size();
    for (size_t i = op.operands > 0 ? 0 : 2; i < end; i += 3) {
      const int64_t axis = gemm && Integer("transB").value_or(0) != 0 ? 0 : 1;  // Of b's columns.
      real.inputs.push_back(Add({.type = "DequantizeLinear",
                                 .inputs = {Input(i), Input(i + 1), Input(i + 2)},
                                 .attributes = {{"axis", axis}}}));
    }
    if (gemm) AddBias(Input(result++), real);
    if (!gemm || !Input(result).empty()) {
      // A zero point gives its type to the result, which is otherwise that of the operands.
      const std::string zero_point =
          !Input(result + 1).empty() ? Input(result + 1) : ZeroLike(Input(op.operands > 0 ? 0 : 2));
      real = {.type = "QuantizeLinear", .inputs = {Add(real), Input(result), zero_point}};
    }
    Add(real);
    nodes_.back().outputs = node_.outputs;
  }

  // DynamicQuantizeMatMul, MatMulIntegerToFloat and QAttention. Returns whether it is one of them.
  bool ExpandIntegerProduct() {
    if (node_.type == "com.microsoft.DynamicQuantizeMatMul") {
      const std::string a = Add({.type = "DynamicQuantizeLinear", .inputs = {Input(0)}});
      const Operand quantized = {a, a + " scale", a + " zero point"};
      nodes_.back().outputs = {a, quantized.scale, quantized.zero_point};
      RealProduct(quantized, {Input(1), Input(2), Input(3)}, Input(4));
    } else if (node_.type == "com.microsoft.MatMulIntegerToFloat") {
      RealProduct({Input(0), Input(2), Input(4)}, {Input(1), Input(3), Input(5)}, Input(6));
    } else if (node_.type == "com.microsoft.QAttention") {
      const std::string projected =
          RealProduct({Input(0), Input(3), Input(6)}, {Input(1), Input(4), Input(7)}, "");
      Add({.type = "com.microsoft.Attention",
           .inputs = {projected, "", Input(2), Input(5), Input(8)},
           .attributes = node_.attributes});
    } else {
      return false;
    }
    nodes_.back().outputs = node_.outputs;
    return true;
  }

  // The weights become floats, and the activations are never quantized.
  void ExpandQuantizedLstm() {
    Node real = {.type = "LSTM", .inputs = node_.inputs, .attributes = node_.attributes};
    real.inputs.resize(8);
    for (size_t i = 0; i < 2; ++i) {
      // With the directions last, [inputs, rows, directions], a scale for each row or for each
      // direction broadcasts once it is transposed too.
      const auto arranged = [&](size_t index, const Attributes& order = {}) {
        return Add({.type = "Transpose", .inputs = {InF32(Input(index))}, .attributes = order});
      };
      const std::string steps =
          Add({.type = "Sub",
               .inputs = {arranged(1 + i, {{"perm", Dims{1, 2, 0}}}), arranged(9 + 2 * i)}});
      const std::string reals = Add({.type = "Mul", .inputs = {steps, arranged(8 + 2 * i)}});
      real.inputs[1 + i] = Add({.type = "Transpose", .inputs = {reals}});
    }
    Add(real);
    nodes_.back().outputs = node_.outputs;
  }

 private:
  struct Operand {
    std::string values;
    std::string scale;
    std::string zero_point;
  };

  // The exact sums, scaled in f32. The result has the type of the scales.
  std::string RealProduct(const Operand& a, const Operand& b, const std::string& bias) {
    const std::string sums =
        Add({.type = "MatMulInteger", .inputs = {a.values, b.values, a.zero_point, b.zero_point}});
    const std::string scale = Add({.type = "Mul", .inputs = {InF32(a.scale), InF32(b.scale)}});
    std::string reals = Add({.type = "Mul", .inputs = {InF32(sums), scale}});
    if (!bias.empty()) reals = Add({.type = "Add", .inputs = {reals, InF32(bias)}});
    return Add({.type = "CastLike", .inputs = {reals, b.scale}});
  }

  std::string InF32(const std::string& value) {
    return Add({.type = "Cast", .inputs = {value}, .attributes = {{"to", int64_t{1}}}});
  }

  std::string Input(size_t index) const {
    return index < node_.inputs.size() ? node_.inputs[index] : "";
  }

  std::optional<int64_t> Integer(const char* name) const {
    const auto found = node_.attributes.find(name);
    const int64_t* value =
        found == node_.attributes.end() ? nullptr : std::get_if<int64_t>(&found->second);
    return value != nullptr ? std::optional(*value) : std::nullopt;
  }

  // Returns the name of its output.
  std::string Add(Node node) {
    node.name = LabelOf(node_);
    node.opset = node.opset.value_or(kRuntimeOpset);
    node.outputs = {absl::StrCat(node.name, " (part ", nodes_.size(), ")")};
    return nodes_.emplace_back(std::move(node)).outputs[0];
  }

  std::string ZeroLike(const std::string& value) {
    return Add(
        {.type = "CastLike",
         .inputs = {Add({.type = "Constant", .attributes = {{"value_int", int64_t{0}}}}), value}});
  }

  // It is added to the integer sums, before alpha scales them.
  void AddBias(const std::string& bias, Node& gemm) {
    if (bias.empty()) return;
    const std::string scale = Add({.type = "Mul", .inputs = {Input(1), Input(4)}});
    gemm.inputs.push_back(Add({.type = "DequantizeLinear",
                               .inputs = {bias, scale},
                               .attributes = {{"axis", int64_t{-1}}}}));
    if (gemm.attributes.contains("alpha")) gemm.attributes["beta"] = gemm.attributes.at("alpha");
  }

  const Node& node_;
  std::vector<Node>& nodes_;
};

}  // namespace

void ExpandContribOps(Model& model) {
  for (Node& node : std::exchange(model.nodes, {})) {
    if (const auto* op =
            std::ranges::find(kQLinearOps, absl::string_view(node.type), &QLinearOp::name);
        op != kQLinearOps.end()) {
      Expansion(node, model.nodes).Expand(*op);
    } else if (node.type == "com.microsoft.DynamicQuantizeLSTM") {
      Expansion(node, model.nodes).ExpandQuantizedLstm();
    } else if (!Expansion(node, model.nodes).ExpandIntegerProduct()) {
      if (node.type == "SimplifiedLayerNormalization") node.type = "RMSNormalization";
      if (node.type == "com.microsoft.QuantizeLinear" ||
          node.type == "com.microsoft.DequantizeLinear") {
        node.type.erase(0, node.type.rfind('.') + 1);
        node.opset = kRuntimeOpset;
      }
      model.nodes.push_back(std::move(node));
    }
  }
}

}  // namespace tessera::graph::onnx
