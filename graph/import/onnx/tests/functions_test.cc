// Models with functions of their own, read from files and computed by the references.

#include <fstream>
#include <string>
#include <vector>

#include "core/status.h"
#include "gmock/gmock.h"
#include "graph/import/onnx/import.h"
#include "graph/import/onnx/tests/node_examples.h"
#include "gtest/gtest.h"
#include "third_party/onnx.pb.h"

namespace tessera::graph::onnx {
namespace {

using ::onnx::AttributeProto;
using ::onnx::FunctionProto;
using ::onnx::NodeProto;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using enum absl::StatusCode;
using Names = std::vector<std::string>;

// A type that starts in lower case is a function's.
template <typename Parent>
NodeProto& Add(Parent& parent, const std::string& type, const Names& inputs, const Names& outputs) {
  NodeProto& node = *parent.add_node();
  node.set_op_type(type);
  if (type[0] >= 'a') node.set_domain("local");
  for (const std::string& name : inputs) node.add_input(name);
  for (const std::string& name : outputs) node.add_output(name);
  return node;
}

AttributeProto Real(const std::string& name, float value) {
  AttributeProto attribute;
  attribute.set_name(name);
  attribute.set_type(AttributeProto::FLOAT);
  attribute.set_f(value);
  return attribute;
}

void Refer(NodeProto& node, const std::string& name, const std::string& source) {
  (*node.add_attribute() = Real(name, 0)).set_ref_attr_name(source);
}

// From x = [[-4, 2]] to y.
class OnnxFunctions : public testing::Test {
 protected:
  OnnxFunctions() {
    proto_.add_opset_import()->set_version(18);
    for (const auto& [port, name] :
         {std::pair{graph_.add_input(), "x"}, {graph_.add_output(), "y"}}) {
      port->set_name(name);
      port->mutable_type()->mutable_tensor_type()->set_elem_type(::onnx::TensorProto::FLOAT);
    }
  }

  FunctionProto& Define(const std::string& name, const Names& inputs = {"x"},
                        const Names& outputs = {"y"}) {
    FunctionProto& function = *proto_.add_functions();
    function.set_domain("local");
    function.set_name(name);
    function.add_opset_import()->set_version(18);
    for (const std::string& input : inputs) function.add_input(input);
    for (const std::string& output : outputs) function.add_output(output);
    return function;
  }

  // f0 calls f1 `calls` times, and so on. Returns the last, which has no nodes yet.
  FunctionProto& DefineChain(int depth, int calls) {
    Add(graph_, "f0", {"x"}, {"y"});
    for (int i = 0; i + 1 < depth; ++i) {
      FunctionProto& function = Define(absl::StrCat("f", i));
      for (int call = 0; call < calls; ++call)
        Add(function, absl::StrCat("f", i + 1), {"x"}, {call == 0 ? "y" : ""});
    }
    return Define(absl::StrCat("f", depth - 1));
  }

  absl::StatusOr<std::vector<double>> Result() const {
    const std::string path = testing::TempDir() + "/functions.onnx";
    std::ofstream(path, std::ios::binary) << proto_.SerializeAsString();
    TESSERA_ASSIGN_OR_RETURN(const Model model, ReadModel(path, CheckSupported));
    const HostTensor x = F({1, 2}, {-4, 2});
    TESSERA_ASSIGN_OR_RETURN(const Graph graph,
                             Import(model, {{"x", x.info()}}, {}, reference::Run));
    TESSERA_ASSIGN_OR_RETURN(const SharedTensors outputs,
                             EvaluateValues(graph, graph.outputs(), {{"x", x}}, reference::Run));
    std::vector<double> values(outputs.at("y")->elements());
    outputs.at("y")->GetRun(0, 1, values);
    return values;
  }

  void ExpectResult(double first, double second) const {
    const absl::StatusOr<std::vector<double>> values = Result();
    ASSERT_TRUE(values.ok()) << values.status();
    EXPECT_THAT(*values,
                ElementsAre(testing::DoubleNear(first, 1e-6), testing::DoubleNear(second, 1e-6)));
  }

  void ExpectRefused(const std::string& cause, absl::StatusCode code = kInvalidArgument) const {
    const absl::Status status = Result().status();
    EXPECT_EQ(status.code(), code) << status;
    EXPECT_THAT(std::string(status.message()), HasSubstr(cause));
  }

  ::onnx::ModelProto proto_;
  ::onnx::GraphProto& graph_ = *proto_.mutable_graph();
};

TEST_F(OnnxFunctions, NestedCallsKeepTheirValuesApart) {
  FunctionProto& outer = Define("nine_times");
  Add(outer, "thrice", {"x"}, {"t"});
  Add(outer, "thrice", {"t"}, {"y"});
  FunctionProto& inner = Define("thrice");
  Add(inner, "Add", {"x", "x"}, {"t"});
  Add(inner, "Add", {"t", "x"}, {"y"});
  Add(graph_, "nine_times", {"x"}, {"t"});
  Add(graph_, "Sub", {"t", "x"}, {"y"});
  ExpectResult(-32, 16);
}

TEST_F(OnnxFunctions, AnAttributeComesFromTheCallOrTheNearestDefault) {
  FunctionProto& inner = Define("inner");
  Refer(Add(inner, "LeakyRelu", {"x"}, {"y"}), "alpha", "slope");
  FunctionProto& outer = Define("outer");
  Refer(Add(outer, "inner", {"x"}, {"y"}), "slope", "leak");
  NodeProto& call = Add(graph_, "outer", {"x"}, {"y"});
  ExpectResult(-0.04, 2);
  *inner.add_attribute_proto() = Real("slope", 2);
  ExpectResult(-8, 2);
  *outer.add_attribute_proto() = Real("other", 7);
  *outer.add_attribute_proto() = Real("leak", 3);
  ExpectResult(-12, 2);
  *call.add_attribute() = Real("leak", 5);
  ExpectResult(-20, 2);
  outer.add_attribute_proto()->set_ref_attr_name("leak");
  ExpectRefused("its function: the default of an attribute is not a value");
  Refer(call, "more", "nothing");
  ExpectRefused("refers to the attribute 'nothing', but is in no function");
}

TEST_F(OnnxFunctions, InputsMayBeLeftOut) {
  Add(Define("clip", {"x", "low", "high"}), "Clip", {"x", "low", "high"}, {"y"});
  *Add(graph_, "Constant", {}, {"low"}).add_attribute() = Real("value_float", 1);
  NodeProto& call = Add(graph_, "clip", {"x", "low"}, {"y"});
  ExpectResult(1, 2);
  call.set_input(1, "");
  call.add_input("low");
  ExpectResult(-4, 1);
  call.add_input("low");
  ExpectRefused("local.clip node 'y': it has 4 inputs, but its function has only 3");
}

TEST_F(OnnxFunctions, OutputsMayBeLeftOutRepeatedOrInputs) {
  FunctionProto& function = Define("many", {"x"}, {"size", "y", "y", "x", "size"});
  Add(function, "Abs", {"x"}, {"size"});
  Add(function, "Mul", {"size", "x"}, {"y"});
  Add(graph_, "many", {"x"}, {"", "a", "b", "c"});
  Add(graph_, "Sum", {"a", "b", "c"}, {"y"});
  ExpectResult(-36, 10);
}

TEST_F(OnnxFunctions, OverloadsAreFunctionsOfTheirOwn) {
  Add(Define("f"), "Neg", {"x"}, {"y"});
  FunctionProto& overload = Define("f");
  Add(overload, "Abs", {"x"}, {"y"});
  NodeProto& call = Add(graph_, "f", {"x"}, {"y"});
  ExpectRefused("the function 'local.f' is defined twice");
  overload.set_overload("size");
  ExpectResult(4, -2);
  call.set_overload("size");
  ExpectResult(4, 2);
  call.set_overload("other");
  ExpectRefused("unsupported operators: local.f:other", kUnimplemented);
}

TEST_F(OnnxFunctions, ABodyFollowsItsOwnOpset) {
  FunctionProto& function = Define("clip");
  *Add(function, "Clip", {"x"}, {"y"}).add_attribute() = Real("max", 1);
  function.mutable_opset_import(0)->set_version(6);
  Define("never_called").mutable_opset_import(0)->set_version(1);
  Add(graph_, "clip", {"x"}, {"y"}).set_name("call");
  ExpectResult(-4, 1);
  function.mutable_opset_import(0)->set_version(11);
  ExpectRefused("Clip node 'y in call': the attribute 'max' is not supported", kUnimplemented);
  function.mutable_opset_import(0)->set_version(kNewestOpset + 1);
  ExpectRefused("local.clip node 'call': its function: opset", kUnimplemented);
}

TEST_F(OnnxFunctions, ABodySeesOnlyItsOwnValues) {
  NodeProto& node = Add(Define("f", {"a"}), "Neg", {"x"}, {"y"});
  Add(graph_, "f", {"x"}, {"y"});
  ExpectRefused("its function never defines the value 'x'");
  node.set_input(0, "a");
  node.set_output(0, "b");
  ExpectRefused("its function never defines the value 'y'");
  node.set_output(0, "a");
  ExpectRefused("its function defines the value 'a' twice");
}

TEST_F(OnnxFunctions, ListsUnsupportedOperatorsOfTheBodiesThatAreCalled) {
  Add(Define("never_called"), "Unused", {"x"}, {"y"});
  Add(Define("in_branch"), "Deep", {"x"}, {"y"});
  AttributeProto& branch = *Add(Define("f"), "If", {"x"}, {"y"}).add_attribute();
  branch.set_name("then_branch");
  branch.set_type(AttributeProto::GRAPH);
  Add(*branch.mutable_g(), "in_branch", {"x"}, {"z"});
  Add(graph_, "f", {"x"}, {"t"});
  Add(graph_, "Outer", {"t"}, {"y"});
  EXPECT_THAT(std::string(Result().status().message()),
              testing::EndsWith("unsupported operators: Deep, Outer"));
}

// Adds an If that takes the branch which it returns, and whose result is that branch's "r".
template <typename Parent>
::onnx::GraphProto& AddTakenBranch(Parent& parent, const std::string& output) {
  NodeProto& node = Add(parent, "If", {"yes"}, {output});
  for (const char* name : {"else_branch", "then_branch"}) {
    AttributeProto& branch = *node.add_attribute();
    branch.set_name(name);
    branch.mutable_g()->add_output()->set_name(node.attribute_size() == 1 ? "x" : "r");
  }
  Add(parent, "OptionalHasElement", {"x"}, {"yes"});
  return *node.mutable_attribute(1)->mutable_g();
}

TEST_F(OnnxFunctions, ASubgraphHasCallsInitializersAndTheAttributesOfItsFunction) {
  ::onnx::GraphProto& branch = AddTakenBranch(Define("f"), "y");
  Add(branch, "times", {"t", "w"}, {"r"});
  Refer(Add(branch, "LeakyRelu", {"x"}, {"t"}), "alpha", "slope");
  ::onnx::TensorProto& weights = *branch.add_initializer();
  weights.set_name("w");
  weights.set_data_type(::onnx::TensorProto::FLOAT);
  weights.add_float_data(10);
  Add(Define("times", {"a", "b"}), "Mul", {"a", "b"}, {"y"});
  // The branch's own "w" must not hide this one.
  *Add(graph_, "f", {"w"}, {"y"}).add_attribute() = Real("slope", 3);
  Add(graph_, "Neg", {"x"}, {"w"});
  ExpectResult(40, -60);
  branch.mutable_node(0)->set_input(0, "nowhere");
  ExpectRefused("never defines the value 'nowhere'");
}

TEST_F(OnnxFunctions, RefusesSubgraphsPastTheDeepest) {
  Add(graph_, "f0", {"x"}, {"y"});
  for (int i = 0; i < kMaxSubgraphDepth; ++i)
    Add(AddTakenBranch(Define(absl::StrCat("f", i)), "y"), absl::StrCat("f", i + 1), {"x"}, {"r"});
  FunctionProto& last = Define(absl::StrCat("f", kMaxSubgraphDepth));
  Add(last, "Neg", {"x"}, {"y"});
  ExpectResult(4, -2);
  Add(AddTakenBranch(last, "more"), "Neg", {"x"}, {"r"});
  ExpectRefused("subgraphs nest past the limit of 64", kUnimplemented);
}

TEST_F(OnnxFunctions, RefusesRecursion) {
  Add(DefineChain(3, 2), "f1", {"x"}, {"y"});
  ExpectRefused("the function 'local.f1' is recursive");
}

TEST_F(OnnxFunctions, RefusesCallsPastTheDeepest) {
  NodeProto& last = Add(DefineChain(100, 1), "Neg", {"x"}, {"y"});
  ExpectResult(4, -2);
  Add(Define("one_more"), "Neg", {"x"}, {"y"});
  last.set_domain("local");
  last.set_op_type("one_more");
  ExpectRefused("limit of 100 calls", kUnimplemented);
}

TEST_F(OnnxFunctions, RefusesAnExpansionPastItsLimits) {
  NodeProto& last = Add(DefineChain(10, 10), "Neg", {"x"}, {"y"});
  ExpectRefused("limit of 200000 nodes", kUnimplemented);
  AttributeProto& text = *last.add_attribute();
  text.set_type(AttributeProto::STRING);
  text.set_s(std::string(1 << 20, 'a'));
  ExpectRefused("limit of 256 MiB", kUnimplemented);
}

}  // namespace
}  // namespace tessera::graph::onnx
