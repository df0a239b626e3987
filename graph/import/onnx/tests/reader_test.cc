#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "core/status.h"
#include "gmock/gmock.h"
#include "graph/import/onnx/import.h"
#include "graph/import/onnx/reader/model.h"
#include "gtest/gtest.h"
#include "third_party/onnx.pb.h"

namespace tessera::graph::onnx {
namespace {

namespace fs = std::filesystem;
using ::onnx::AttributeProto;
using ::onnx::GraphProto;
using ::onnx::NodeProto;
using ::onnx::TensorProto;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using enum absl::StatusCode;

void WriteFile(const fs::path& path, const std::string& bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

void Declare(::onnx::ValueInfoProto& port, const std::string& name) {
  port.set_name(name);
  port.mutable_type()->mutable_tensor_type()->set_elem_type(TensorProto::FLOAT);
}

NodeProto& AddNode(GraphProto& graph, const std::string& type,
                   const std::vector<std::string>& inputs, const std::string& output) {
  NodeProto& node = *graph.add_node();
  node.set_op_type(type);
  for (const std::string& input : inputs) node.add_input(input);
  node.add_output(output);
  return node;
}

// Each test changes the model y = x + w.
class OnnxModel : public testing::Test {
 protected:
  OnnxModel() {
    fs::remove_all(folder_);
    fs::create_directories(folder_);
    proto_.add_opset_import()->set_version(13);
    Declare(*graph_.add_input(), "x");
    Declare(*graph_.add_output(), "y");
    AddNode(graph_, "Add", {"x", "w"}, "y");
    weights_.set_name("w");
    weights_.set_data_type(TensorProto::FLOAT);
    weights_.add_dims(2);
    weights_.add_float_data(1);
    weights_.add_float_data(-2);
  }

  absl::StatusOr<Model> ReadBytes(const std::string& bytes) const {
    WriteFile(folder_ / "model.onnx", bytes);
    return ReadModel(folder_ / "model.onnx");
  }
  absl::StatusOr<Model> Read() const { return ReadBytes(proto_.SerializeAsString()); }

  void ExpectRefused(const std::string& cause, absl::StatusCode code = kInvalidArgument) const {
    const absl::Status status = Read().status();
    EXPECT_EQ(status.code(), code) << status;
    EXPECT_THAT(std::string(status.message()), HasSubstr(cause));
  }

  void ExpectWeights(double first, double second) const {
    const absl::StatusOr<Model> model = Read();
    ASSERT_TRUE(model.ok()) << model.status();
    EXPECT_EQ(model->initializers.at("w")->Get(0), first);
    EXPECT_EQ(model->initializers.at("w")->Get(1), second);
  }

  void StoreExternally(const std::string& location, const std::string& offset = "0") {
    weights_.set_data_type(TensorProto::UINT8);
    weights_.set_data_location(TensorProto::EXTERNAL);
    weights_.clear_external_data();
    for (const auto& [key, value] :
         {std::pair("location", location), std::pair("offset", offset)}) {
      auto& entry = *weights_.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
  }

  absl::StatusOr<Graph> ImportFor(const Dims& shape) const {
    TESSERA_ASSIGN_OR_RETURN(const Model model, Read());
    const Evaluator unused = [](const Problem&, const HostTensors&) {
      return absl::InternalError("nothing needs evaluating");
    };
    return Import(model, {{"x", TensorInfo(DataType::kF32, shape)}}, {}, unused);
  }

  const fs::path folder_ = fs::path(testing::TempDir()) / "model";
  ::onnx::ModelProto proto_;
  GraphProto& graph_ = *proto_.mutable_graph();
  TensorProto& weights_ = *graph_.add_initializer();
};

TEST_F(OnnxModel, ReadsEachDataField) {
  ExpectWeights(1, -2);
  weights_.set_data_type(TensorProto::INT8);
  for (const int value : {-3, 4}) weights_.add_int32_data(value);
  ExpectWeights(-3, 4);
  weights_.set_data_type(TensorProto::FLOAT16);
  weights_.set_int32_data(0, 0x3c00);
  weights_.set_int32_data(1, 0xc000);
  ExpectWeights(1, -2);
  weights_.set_data_type(TensorProto::INT64);
  for (const int value : {-5, 6}) weights_.add_int64_data(value);
  ExpectWeights(-5, 6);
  weights_.set_data_type(TensorProto::UINT32);
  for (const unsigned value : {4000000000U, 7U}) weights_.add_uint64_data(value);
  ExpectWeights(4e9, 7);
  weights_.set_data_type(TensorProto::DOUBLE);
  for (const double value : {0.1, 1e300}) weights_.add_double_data(value);
  ExpectWeights(0.1, 1e300);
  weights_.set_data_type(TensorProto::BOOL);
  weights_.set_raw_data(std::string("\0\xff", 2));
  ExpectWeights(0, 1);
}

TEST_F(OnnxModel, RefusesEveryTruncationAndOtherFiles) {
  const std::string bytes = proto_.SerializeAsString();
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_EQ(ReadBytes(bytes.substr(0, size)).status().code(), kInvalidArgument) << size;
  }
  EXPECT_EQ(ReadBytes("just some text\n").status().code(), kInvalidArgument);
  EXPECT_EQ(ReadModel(folder_).status().code(), kInvalidArgument);
  EXPECT_EQ(ReadModel(folder_ / "absent").status().code(), kNotFound);
}

TEST_F(OnnxModel, RefusesUnsoundTensors) {
  weights_.set_dims(0, -2);
  ExpectRefused("initializer 'w': shape -2 has a negative dimension");
  weights_.set_dims(0, int64_t{1} << 62);
  ExpectRefused("too large");
  weights_.set_dims(0, int64_t{1} << 40);
  ExpectRefused("has 2 elements");
  weights_.set_raw_data("abc");
  ExpectRefused("has 3 bytes");
  weights_.set_data_type(TensorProto::COMPLEX64);
  ExpectRefused("complex64", kUnimplemented);
}

TEST_F(OnnxModel, ReadsExternalDataOnlyWithinItsFolderAndFile) {
  const fs::path beside = folder_.string() + "_beside";
  WriteFile(beside, "\1\2\3");
  WriteFile(folder_ / "data", "\1\2\3");
  fs::create_symlink(beside, folder_ / "link");
  StoreExternally("data", "1");
  ExpectWeights(2, 3);
  EXPECT_THAT(Read().value().data_files, ElementsAre(folder_ / "data"));
  for (const std::string offset : {"2", "-1", "9223372036854775807"}) {
    StoreExternally("data", offset);
    ExpectRefused("do not lie within");
  }
  for (const fs::path& location : {fs::path("../model_beside"), beside, fs::path("link")}) {
    StoreExternally(location);
    ExpectRefused("outside the model's folder");
  }
  StoreExternally(".");
  ExpectRefused("not a file");
}

TEST_F(OnnxModel, FollowsLinksToDataThatLiesBesideTheLinkedModel) {
  StoreExternally("data");
  WriteFile(folder_ / "data", "\1\2");
  ExpectWeights(1, 2);
  const fs::path links = folder_ / "links";
  fs::create_directory(links);
  fs::create_symlink("../data", links / "data");
  fs::copy_file(folder_ / "model.onnx", links / "copy.onnx");
  fs::create_symlink("../model.onnx", links / "link.onnx");
  EXPECT_EQ(ReadModel(links / "link.onnx").status(), absl::OkStatus());
  EXPECT_THAT(ReadModel(links / "copy.onnx").status().ToString(), HasSubstr("outside"));
}

TEST_F(OnnxModel, SortsNodesAndRefusesUnsoundGraphs) {
  graph_.mutable_node(0)->set_input(0, "later");
  ExpectRefused("reads 'later', which is never defined");
  NodeProto& node = AddNode(graph_, "Relu", {"x"}, "later");
  EXPECT_EQ(Read().value().nodes.at(0).type, "Relu");
  node.set_input(0, "y");
  ExpectRefused("cycle");
  node.set_output(0, "x");
  ExpectRefused("'x' is defined twice");
}

TEST_F(OnnxModel, ReadsSubgraphsUpToTheLimitOfTheirDepth) {
  GraphProto* innermost = &graph_;
  const auto nest = [&](int levels) {
    for (int i = 0; i < levels; ++i) {
      innermost = AddNode(*innermost, "If", {"x"}, "r").add_attribute()->mutable_g();
      Declare(*innermost->add_output(), "x");
    }
  };
  nest(kMaxSubgraphDepth);
  ExpectWeights(1, -2);
  for (const int levels : {1, 500}) {
    nest(levels);
    ExpectRefused("subgraphs nest past the limit of 64", kUnimplemented);
  }
}

TEST_F(OnnxModel, RefusesACycleThroughASubgraph) {
  GraphProto& branch = *AddNode(graph_, "If", {"x"}, "r").add_attribute()->mutable_g();
  AddNode(branch, "Neg", {"r"}, "inner");
  ExpectRefused("If node 'r' depends on a cycle");
  branch.mutable_node(0)->set_input(0, "nowhere");
  ExpectRefused("If node 'r' reads 'nowhere', which is never defined");
}

TEST_F(OnnxModel, TakesADeclaredSizeOfMinusOneAsUnknown) {
  auto& dim =
      *graph_.mutable_input(0)->mutable_type()->mutable_tensor_type()->mutable_shape()->add_dim();
  dim.set_dim_value(-1);
  const absl::StatusOr<Model> model = Read();
  ASSERT_TRUE(model.ok()) << model.status();
  EXPECT_THAT(model->inputs[0].shape,
              testing::Optional(ElementsAre(testing::Field(&Dimension::size, -1))));
  dim.set_dim_value(-2);
  ExpectRefused("negative dimension");
}

TEST_F(OnnxModel, FindsInputsThatGiveOnlyAType) {
  for (const char* name : {"like", "unused"}) Declare(*graph_.add_input(), name);
  AddNode(graph_, "CastLike", {"w", "like"}, "first");
  AddNode(graph_, "CastLike", {"w", "x"}, "second");
  const absl::StatusOr<Model> model = Read();
  ASSERT_TRUE(model.ok()) << model.status();
  EXPECT_THAT(TypeOnlyInputs(*model), ElementsAre("like", "unused"));
}

TEST_F(OnnxModel, RefusesUnknownOpsets) {
  for (const int64_t opset : {kOldestOpset - 1, kNewestOpset + 1}) {
    proto_.mutable_opset_import(0)->set_version(opset);
    ExpectRefused(absl::StrCat("opset ", opset), kUnimplemented);
  }
}

TEST_F(OnnxModel, TakesTheHighestOfTwoImports) {
  proto_.add_opset_import()->set_version(17);
  proto_.mutable_opset_import(1)->set_domain("ai.onnx");
  proto_.add_opset_import()->set_version(9);
  EXPECT_EQ(Read().value().opset, 17);
}

TEST_F(OnnxModel, ReadsOpsetOneWithoutTypesOnItsAttributesAndOutputs) {
  proto_.mutable_opset_import(0)->set_version(1);
  AttributeProto& hint = *graph_.mutable_node(0)->add_attribute();
  hint.set_name("consumed_inputs");
  hint.add_ints(0);
  AttributeProto& broadcast = *graph_.mutable_node(0)->add_attribute();
  broadcast.set_name("broadcast");
  broadcast.set_i(1);
  graph_.mutable_output(0)->clear_type();
  EXPECT_EQ(ImportFor({3, 2}).status(), absl::OkStatus());
  graph_.mutable_input(0)->clear_type();
  ExpectRefused("input 'x': it has no type");
}

TEST_F(OnnxModel, IgnoresAnUnsupportedInitializerThatNothingReads) {
  TensorProto& unused = *graph_.add_initializer();
  unused.set_name("unused");
  unused.set_data_type(TensorProto::STRING);
  unused.add_string_data("a");
  Declare(*graph_.add_input(), "unused");
  EXPECT_THAT(Read().value().input_order, ElementsAre("x"));
}

TEST_F(OnnxModel, TakesAnExternalLengthOfZeroAsUnstated) {
  WriteFile(folder_ / "data", "\1\2\3");
  StoreExternally("data", "1");
  weights_.add_external_data()->set_key("length");
  weights_.mutable_external_data(2)->set_value("0");
  ExpectWeights(2, 3);
}

TEST_F(OnnxModel, ReadsSparseInitializers) {
  ::onnx::SparseTensorProto& sparse = *graph_.add_sparse_initializer();
  *sparse.mutable_values() = weights_;
  graph_.clear_initializer();
  for (const int size : {2, 2}) sparse.add_dims(size);
  TensorProto& indices = *sparse.mutable_indices();
  indices.set_data_type(TensorProto::INT64);
  indices.add_dims(2);
  for (const int index : {1, 3}) indices.add_int64_data(index);
  ExpectWeights(0, 1);
  indices.add_dims(2);
  for (const int index : {0, 1}) indices.add_int64_data(index);
  ExpectRefused("index 3 is outside 2x2");
  indices.set_int64_data(1, 0);
  ExpectWeights(0, -2);
  sparse.set_dims(0, int64_t{1} << 40);
  ExpectRefused("GiB", kUnimplemented);
}

TEST_F(OnnxModel, ListsAllUnsupportedOperators) {
  AttributeProto& body = *AddNode(graph_, "Loop", {"x"}, "a").add_attribute();
  body.set_name("body");
  body.set_type(AttributeProto::GRAPH);
  AddNode(*body.mutable_g(), "Inner", {"x"}, "b");
  AddNode(graph_, "Relu", {"x"}, "c").set_domain("custom");
  EXPECT_EQ(CheckSupported(Read().value()),
            Unimplemented("unsupported operators: Inner, custom.Relu"));
  weights_.set_data_type(TensorProto::STRING);
  ExpectRefused("string", kUnimplemented);
  EXPECT_THAT(ReadModel(folder_ / "model.onnx", CheckSupported).status().ToString(),
              HasSubstr("Inner, custom.Relu"));
}

TEST(OnnxSupport, ListsUnsupportedSettingsOnceWithTheOperators) {
  const Attributes unknown = {{"mode", "area"}, {"nearest_mode", "even"}};
  const std::vector<std::string> activations = {"Sigmoid", "Tanh", "Sigmoid", "Cos"};
  const Model model = {
      .opset = 18,
      .nodes = {
          {"sound", "Resize", {"x"}, {"a"}, {{"mode", "cubic"}}},
          {"first", "Resize", {"a"}, {"b"}, unknown},
          {"second", "Resize", {"b"}, {"c"}, unknown},
          {"", "Det", {"c"}, {"d"}},
          {"", "Cast", {"d"}, {"e"}, {{"to", TensorProto::STRING}}},
          {"", "GRU", {"e"}, {"f"}, {{"direction", "bidirectional"}, {"activations", activations}}},
          {"", "Constant", {}, {"g"}, {{"value", Unimplemented("no strings")}}}}};
  EXPECT_EQ(CheckSupported(model),
            Unimplemented("unsupported operators: Det; "
                          "Resize node 'first': mode=area is not supported; "
                          "Resize node 'first': nearest_mode=even is not supported; "
                          "Cast node 'e': the type string is not supported; "
                          "GRU node 'f': the activation Cos is not supported; "
                          "Constant node 'g': attribute 'value': no strings"));
}

TEST_F(OnnxModel, FindsStaticInputs) {
  for (const char* name : {"measured", "sizes"}) Declare(*graph_.add_input(), name);
  AddNode(graph_, "Shape", {"measured"}, "a");
  AddNode(graph_, "Mul", {"a", "sizes"}, "b");
  AddNode(graph_, "CastLike", {"b", "x"}, "c");
  AddNode(graph_, "Reshape", {"x", "c"}, "d");
  Declare(*graph_.add_output(), "d");
  EXPECT_THAT(StaticInputs(Read().value()), ElementsAre("sizes"));
}

TEST_F(OnnxModel, ImportErrorsNameTheNode) {
  graph_.mutable_node(0)->set_name("sum");
  EXPECT_THAT(ImportFor({3}).status().ToString(), HasSubstr("INVALID_ARGUMENT: Add node 'sum'"));
  AttributeProto& attribute = *graph_.mutable_node(0)->add_attribute();
  attribute.set_name("novel");
  attribute.set_type(AttributeProto::INT);
  EXPECT_EQ(ImportFor({2}).status(),
            Unimplemented("Add node 'sum': the attribute 'novel' is not supported"));
}

TEST_F(OnnxModel, AScaleThatIsComputedFromDataIsNotStatic) {
  Declare(*graph_.add_input(), "given");
  AddNode(graph_, "QuantizeLinear", {"x", "given"}, "a");
  AddNode(graph_, "ReduceMax", {"x"}, "computed");
  AddNode(graph_, "QuantizeLinear", {"x", "computed"}, "b");
  AddNode(graph_, "DequantizeLinear", {"b", "computed"}, "c");
  for (const char* name : {"a", "c"}) Declare(*graph_.add_output(), name);
  EXPECT_THAT(StaticInputs(Read().value()), ElementsAre("given"));
}

TEST(OnnxTensor, SurvivesWritingAndReading) {
  const std::string path = testing::TempDir() + "/tensor.pb";
  for (int type = 0; type <= static_cast<int>(DataType::kF64); ++type) {
    const HostTensor written(static_cast<DataType>(type), {1, 3}, std::vector<double>{1, 0, 100});
    ASSERT_TRUE(WriteTensor(path, "t", written).ok());
    const HostTensor read = ReadTensor(path).value();
    EXPECT_EQ(read.info(), written.info());
    EXPECT_TRUE(std::ranges::equal(read.bytes(), written.bytes()));
  }
}

}  // namespace
}  // namespace tessera::graph::onnx
