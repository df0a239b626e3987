#include <random>

#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "graph/import/onnx/tests/programs.h"
#include "gtest/gtest.h"

namespace tessera::graph::onnx::programs {
namespace {

using ::testing::HasSubstr;

Subgraph Giving(const std::string& type, const Names& inputs) {
  return Body({}, {Op(type, inputs, {"r"})}, {"r"});
}

Node Sum(const std::string& input, const std::string& output) {
  return Op("ReduceSum", {input}, {output}, {{"keepdims", int64_t{0}}});
}

Node LoopOf(Names inputs, Subgraph body, Names outputs) {
  return Op("Loop", std::move(inputs), std::move(outputs), {{"body", std::move(body)}});
}

TEST(Segments, ShapeArithmeticNeverReachesTheGraph) {
  std::vector<Node> nodes = {Const("first", List({0})), Const("rest", List({-1}))};
  for (int layer = 0; layer < 3; ++layer) {
    const auto name = [&](const char* what) { return absl::StrCat(what, layer); };
    nodes.insert(nodes.end(),
                 {Op("Shape", {name("x")}, {name("shape")}),
                  Op("Gather", {name("shape"), "first"}, {name("rows")}),
                  Op("Concat", {"rest", name("rows")}, {name("to")}, {{"axis", 0}}),
                  Op("Reshape", {name("x"), name("to")}, {absl::StrCat("x", layer + 1)}),
                  Op("Relu", {name("x")}, {name("dead")})});
  }
  Runner run({{"x0", Zeros({2, 3})}}, nodes, {"x3"});
  EXPECT_EQ(run(), "3x2: 0 0 0 0 0 0");
  ASSERT_TRUE(run.IsOneSegment());
  const Graph graph =
      run.program->whole.import({{"x0", Zeros({2, 3}).info()}}, {}, nullptr).value();
  EXPECT_EQ(graph.nodes().size(), 3);
}

TEST(Segments, ALargeConstantIsOneObjectAtEveryShape) {
  const Node weights = Const("w", Zeros({100}));
  Runner run({{"x", Zeros({1})}}, {weights, Op("Add", {"x", "w"}, {"y"})}, {"y"});
  for (const int64_t size : {1, 100}) {
    const Graph graph =
        run.program->whole.import({{"x", Zeros({size}).info()}}, {}, nullptr).value();
    EXPECT_EQ(graph.value(graph.nodes()[0].inputs.at("b")).constant,
              std::get<SharedTensor>(weights.attributes.at("value")));
  }
}

TEST(Segments, OnlyTheSizeThatDataDecidesIsAKey) {
  Runner run(
      {{"x", F({2}, {1, 2})}},
      {Sum("x", "sum"), Op("Cast", {"sum"}, {"n"}, {{"to", 7}}), Const("zero", Int(0)),
       Const("one", Int(1)), Op("Range", {"zero", "n", "one"}, {"y"}), Op("Neg", {"x"}, {"z"})},
      {"y", "z"});
  EXPECT_EQ(run(), "3: 0 1 2; 2: -1 -2");
  EXPECT_EQ(run({{"x", F({2}, {2.5, 1})}}), "3: 0 1 2; 2: -2.5 -1");
  EXPECT_EQ(run.backend.compiled.size(), 2);
  EXPECT_EQ(run({{"x", F({2}, {1, 1})}}), "2: 0 1; 2: -1 -1");
  EXPECT_THAT(run.program->whole.static_inputs, testing::ElementsAre("x"));
}

TEST(Segments, ASmallInputThatDecidesAShapeCutsNothing) {
  Runner run({{"n", List({2})}, {"x", F({1}, {7})}},
             {Op("Add", {"n", "n"}, {"m"}), Op("Expand", {"x", "m"}, {"y"})}, {"y"});
  EXPECT_EQ(run(), "4: 7 7 7 7");
  EXPECT_TRUE(run.IsOneSegment());
}

TEST(Segments, EachValueIsFreedAfterItsLastUse) {
  std::vector<Node> nodes;
  for (int i = 0; i < 20; ++i) {
    const auto name = [&](const char* what) { return absl::StrCat(what, i); };
    nodes.insert(nodes.end(), {Op("Cast", {name("x")}, {name("n")}, {{"to", 7}}),
                               Op("Reshape", {name("x"), name("n")}, {name("same")}),
                               Op("Abs", {name("same")}, {absl::StrCat("x", i + 1)})});
  }
  Runner run({{"x0", F({1}, {-1})}}, nodes, {"x20"});
  EXPECT_EQ(run(), "1: 1");
  EXPECT_EQ(run.backend.compiled.size(), 21);
  EXPECT_LE(run.backend.most_alive, 3);
}

TEST(If, ThatAShapeDecidesIsInlinedAndOnlyItsTakenBranchMustBeValid) {
  Runner run({{"x", F({1}, {5})}},
             {Op("Size", {"x"}, {"n"}), Const("one", Int(1)), Const("axes", List({0})),
              Op("Equal", {"n", "one"}, {"c"}),
              If("c", Giving("Squeeze", {"x", "axes"}), Giving("Neg", {"x"}), {"y"})},
             {"y"});
  EXPECT_TRUE(run.IsOneSegment());
  EXPECT_EQ(run(), "scalar: 5");
  EXPECT_EQ(run({{"x", F({2}, {1, 2})}}), "2: -1 -2");
}

TEST(If, ThatASettingDecidesIsInlined) {
  Runner run({{"rate", Int(16)}, {"x", F({1}, {5})}},
             {Const("usual", Int(16)), Op("Equal", {"rate", "usual"}, {"c"}),
              If("c", Body({}, {}, {"x"}), Giving("Neg", {"x"}), {"y"})},
             {"y"});
  EXPECT_TRUE(run.IsOneSegment());
  EXPECT_EQ(run(), "1: 5");
  EXPECT_EQ(run({{"rate", Int(8)}}), "1: -5");
}

TEST(If, ThatDataDecidesCompilesEachBranchOnce) {
  Runner run({{"x", F({2}, {1, 2})}},
             {Sum("x", "sum"), Const("zero", F({}, {0})), Op("Greater", {"sum", "zero"}, {"c"}),
              Op("Exp", {"zero"}, {"one"}),
              If("c", Giving("Add", {"x", "one"}), Body({}, {}, {"one"}), {"y"})},
             {"y"});
  EXPECT_EQ(run(), "2: 2 3");
  EXPECT_EQ(run({{"x", F({2}, {3, 4})}}), "2: 4 5");
  EXPECT_EQ(run({{"x", F({2}, {-3, 1})}}), "scalar: 1");
  EXPECT_EQ(run.backend.compiled.size(), 3);
  EXPECT_THAT(run.program->whole.import({}, {}, nullptr).status().ToString(),
              testing::ContainsRegex("If node 'y' needs the host.*use Run"));
}

TEST(If, WaitsForASizeThatItsBranchTakesFromData) {
  Runner run({{"c", Flag(true)}, {"x", F({1}, {2})}},
             {Op("Cast", {"x"}, {"n"}, {{"to", 7}}),
              If("c", Giving("Expand", {"x", "n"}),
                 Body({},
                      {Op("Cast", {"x"}, {"m"}, {{"to", 7}}), Op("Add", {"m", "n"}, {"k"}),
                       Op("Expand", {"x", "k"}, {"r"})},
                      {"r"}),
                 {"y"}),
              If("c", Giving("Expand", {"x", "n"}), Giving("Neg", {"x"}), {"z"})},
             {"y", "z"});
  EXPECT_EQ(run(), "2: 2 2; 2: 2 2");
  EXPECT_EQ(run({{"c", Flag(false)}}), "4: 2 2 2 2; 1: -2");
}

TEST(If, RefusesMalformedNodes) {
  const HostTensors inputs = {{"c", Flag(true)}, {"x", F({2}, {1, 2})}};
  const Subgraph branch = Giving("Neg", {"x"});
  EXPECT_THAT(Runner(inputs, {If("x", branch, branch, {"y"})}, {"y"})(),
              HasSubstr("If node 'y': the condition is f32 2, but must be one bool"));
  EXPECT_THAT(Runner(inputs, {If("c", branch, branch, {"y", "z"})}, {"y"})(),
              HasSubstr("If node 'y': its subgraph has 1 outputs, but needs 2"));
  EXPECT_THAT(Runner(inputs, {Op("If", {"c"}, {"y"}, {{"then_branch", branch}})}, {"y"})(),
              HasSubstr("'else_branch' is missing"));
}

// Adds x to a sum, and gives each sum.
Runner RunningSums() {
  return {{{"n", Int(3)}, {"c", Flag(true)}, {"x", F({1}, {2})}},
          {LoopOf({"n", "c", "x"},
                  Body({"i", "go", "s"}, {Op("Add", {"s", "x"}, {"t"})}, {"go", "t", "t"}),
                  {"y", "sums"})},
          {"y", "sums"}};
}

TEST(Loop, RunsItsTripCountUnlessTheConditionFails) {
  Runner run = RunningSums();
  EXPECT_EQ(run(), "1: 8; 3x1: 4 6 8");
  EXPECT_EQ(run({{"n", Int(1)}}), "1: 4; 1x1: 4");
  EXPECT_EQ(run({{"n", Int(-1)}}), "1: 2; 0x1: ");
  EXPECT_EQ(run({{"c", Flag(false)}}), "1: 2; 0x1: ");
}

TEST(Loop, OfNoIterationsStacksNothingInTheShapeThatIsDeclaredOrFollows) {
  const auto result = [](const Node& node, const Port& part) {
    Model body = *Body({"i", "go"}, {node}, {"go"});
    body.outputs.push_back(part);
    Runner run({{"n", Int(0)}, {"x", Zeros({2, 3})}},
               {LoopOf({"n", ""}, std::make_shared<const Model>(body), {"y"})}, {"y"});
    return run();
  };
  const Port open = {.name = "r", .has_dtype = false};
  EXPECT_EQ(result(Op("Transpose", {"x"}, {"r"}), open), "0x3x2: ");
  EXPECT_EQ(
      result(Op("Neg", {"x"}, {"r"}), {"r", DataType::kF32, std::vector<Dimension>{{-1}, {3}}}),
      "0x0x3: ");
  EXPECT_EQ(result(Op("MatMul", {"x", "x"}, {"r"}), open), "0: ");
  const Subgraph endless = Body({"j", "on", "s"}, {}, {"on", "s"});
  EXPECT_EQ(result(LoopOf({"", "", "x"}, endless, {"r"}), open), "0: ");
}

TEST(Loop, GivesItsNumberAndConditionTheRankThatTheBodyDeclares) {
  Model body = *Body({"i", "go"}, {}, {"go", "i", "go"});
  for (Port& port : body.inputs) port.shape = std::vector<Dimension>{{1}};
  Runner run({{"n", Int(2)}}, {LoopOf({"n", ""}, std::make_shared<const Model>(body), {"y", "z"})},
             {"y", "z"});
  EXPECT_EQ(run(), "2x1: 0 1; 2x1: 1 1");
}

TEST(Loop, OfManyIterationsKeepsFewValuesAndCompilesFewShapes) {
  for (const int count : {64, 65, 4096 + 64 + 3}) {
    Runner run = RunningSums();
    std::string expected = absl::StrCat("1: ", 2 * count + 2, "; ", count, "x1:");
    for (int i = 0; i < count; ++i) absl::StrAppend(&expected, " ", 2 * i + 4);
    EXPECT_EQ(run({{"n", Int(count)}}), expected);
    EXPECT_EQ(run.backend.waits, count / 64);
    EXPECT_LE(run.backend.compiled.size(), 6);
    EXPECT_LE(run.backend.most_alive, 130);
  }
}

TEST(Loop, EndsOnDataAndItsStateMayGrow) {
  Runner run({{"x", F({1}, {1})}},
             {Const("limit", F({}, {7})),
              LoopOf({"", "", "x"},
                     Body({"i", "go", "x"},
                          {Op("Concat", {"x", "x"}, {"t"}, {{"axis", 0}}), Sum("t", "sum"),
                           Op("Less", {"sum", "limit"}, {"more"})},
                          {"more", "t", "i"}),
                     {"y", "numbers"})},
             {"y", "numbers"});
  EXPECT_EQ(run(), "8: 1 1 1 1 1 1 1 1; 3: 0 1 2");
}

TEST(Loop, NestsAndBranchesOnItsNumberWithoutCompilingAgain) {
  const Subgraph inner = Body({"j", "on", "u"}, {Op("Add", {"u", "i"}, {"v"})}, {"on", "v"});
  const Subgraph outer =
      Body({"i", "go", "s"},
           {Op("Mod", {"i", "two"}, {"odd"}), Op("Cast", {"odd"}, {"c"}, {{"to", 9}}),
            If("c", Body({}, {LoopOf({"i", "", "s"}, inner, {"r"})}, {"r"}), Body({}, {}, {"s"}),
               {"t"})},
           {"go", "t"});
  Runner run({{"n", Int(8)}},
             {Const("two", Int(2)), Const("zero", Int(0)), LoopOf({"n", "", "zero"}, outer, {"y"})},
             {"y"});
  EXPECT_EQ(run(), "scalar: 84");  // 1 + 9 + 25 + 49
  EXPECT_EQ(run.backend.compiled.size(), 2);
}

TEST(Loop, SlicesAMovingWindowWithoutCompilingAgain) {
  const Subgraph body =
      Body({"i", "go"},
           {Op("Reshape", {"i", "one"}, {"start"}), Op("Add", {"start", "two"}, {"end"}),
            Op("Slice", {"x", "start", "end"}, {"window"}), Sum("window", "sum")},
           {"go", "sum"});
  Runner run({{"n", Int(8)}, {"x", F({8}, {1, 2, 3, 4, 5, 6, 7, 8})}},
             {Const("one", List({1})), Const("two", List({2})), LoopOf({"n", ""}, body, {"y"})},
             {"y"});
  EXPECT_EQ(run(), "8: 3 5 7 9 11 13 15 8");
  // The bounds, a window of each length, and the stack.
  EXPECT_EQ(run.backend.compiled.size(), 4);
}

TEST(Loop, AMovingSliceIsTheSameAsAFixedOne) {
  std::mt19937 random(1);
  const auto draw = [&](const std::vector<double>& from) {
    return List({from[random() % from.size()], from[random() % from.size()]});
  };
  const auto slice = [](const char* starts, const char* result) {
    return Op("Slice", {"x", starts, "ends", "axes", "steps"}, {result});
  };
  const Subgraph body = Body({"i", "go", "at", "s"}, {slice("at", "r")}, {"go", "at", "r"});
  for (int i = 0; i < 100; ++i) {
    HostTensor x = Zeros({i % 10 == 0 ? 0 : 3, 4});
    for (int k = 0; k < x.elements(); ++k) x.Set(k, k);
    Runner run({{"x", x}},
               {Const("starts", draw({-99, -4, -2, -1, 0, 0, 1, 2, 3, 99})),
                Const("ends", draw({-0x1p63, -5, -4, -1, 0, 1, 2, 3, 4, 0x1p62})),
                Const("axes", List({-1, 0})), Const("steps", draw({-9, -2, -1, 1, 1, 2, 3})),
                Const("once", Int(1)), slice("starts", "fixed"),
                LoopOf({"once", "", "starts", "x"}, body, {"", "moving"})},
               {"fixed", "moving"});
    const Names results = absl::StrSplit(run(), "; ");
    ASSERT_EQ(results.size(), 2) << results[0];
    EXPECT_EQ(results[1], results[0]);
  }
}

TEST(Loop, RefusesMalformedNodes) {
  const auto result = [](const Names& inputs, const Subgraph& body) {
    return Runner({{"n", Int(2)}, {"x", F({2}, {1, 2})}}, {LoopOf(inputs, body, {"y"})}, {"y"})();
  };
  EXPECT_THAT(result({"n", "", "x"}, Body({"i", "go"}, {}, {"go", "x"})),
              HasSubstr("Loop node 'y': its subgraph has 2 inputs, but must have 3"));
  EXPECT_THAT(result({"n", "", "x"}, Body({"i", "go", "s"}, {}, {"s"})),
              HasSubstr("its subgraph has 1 outputs, but needs 2"));
  EXPECT_THAT(result({"x", "", "x"}, Body({"i", "go", "s"}, {}, {"go", "s"})),
              HasSubstr("the trip count is f32 2, but must be one integer"));
  EXPECT_THAT(result({"n", "", "x"}, Body({"i", "go", "s"}, {}, {"s", "go"})),
              HasSubstr("iteration 0: the condition is f32 2, but must be one bool"));
}

TEST(Loop, ThatNeverEndsCanBeCancelled) {
  Runner run({{"x", Int(1)}},
             {LoopOf({"", "", "x"}, Body({"i", "go", "s"}, {}, {"go", "s"}), {"y"})}, {"y"});
  int asked = 0;
  run.cancelled = [&] { return ++asked > 101; };
  EXPECT_EQ(run(), "CANCELLED: Loop node 'y': iteration 100: the run was cancelled");
}

TEST(Loop, ErrorsNameTheIteration) {
  const auto result = [](const Node& node) {
    return Runner(
        {{"n", Int(5)}, {"x", F({2}, {1, 2})}},
        {Const("one", Int(1)), LoopOf({"n", ""}, Body({"i", "go"}, {node}, {"go", "t"}), {"y"})},
        {"y"})();
  };
  EXPECT_THAT(result(Op("Gather", {"x", "i"}, {"t"})), HasSubstr("Loop node 'y': iteration 2: "));
  EXPECT_THAT(result(Op("Range", {"one", "i", "one"}, {"t"})),
              HasSubstr("iteration 2: scan output 0: it is s64 1, but was s64 0 at first"));
}

Node ScanOf(Names inputs, Attributes attributes) {
  attributes["body"] = Body({"s", "x"}, {Op("Add", {"s", "x"}, {"y"})}, {"y", "y"});
  attributes["num_scan_inputs"] = 1;
  return Op("Scan", std::move(inputs), {"last", "y"}, std::move(attributes));
}

TEST(Scan, TakesAnyAxesAndDirections) {
  const auto result = [](const Attributes& attributes) {
    return Runner({{"s", Zeros({2})}, {"x", F({2, 2}, {1, 2, 3, 4})}},
                  {ScanOf({"s", "x"}, attributes)}, {"last", "y"})();
  };
  EXPECT_EQ(result({}), "2: 4 6; 2x2: 1 2 4 6");
  EXPECT_EQ(result({{"scan_input_directions", Dims{1}}}), "2: 4 6; 2x2: 3 4 4 6");
  EXPECT_EQ(result({{"scan_output_directions", Dims{1}}}), "2: 4 6; 2x2: 4 6 1 2");
  EXPECT_EQ(result({{"scan_input_axes", Dims{-1}}}), "2: 3 7; 2x2: 1 3 3 7");
  EXPECT_EQ(result({{"scan_output_axes", Dims{-1}}}), "2: 4 6; 2x2: 1 4 2 6");
  EXPECT_THAT(result({{"scan_input_axes", Dims{2}}}),
              HasSubstr("Scan node 'last': there is no axis 2"));
  EXPECT_THAT(result({{"scan_input_axes", Dims{0, 0}}}), HasSubstr("must have 1"));
}

TEST(Scan, OfOpset8HasABatchWithLengths) {
  const HostTensors inputs = {
      {"n", List({3, 2})}, {"s", F({2}, {0, 10})}, {"x", F({2, 3}, {1, 2, 3, 4, 5, 6})}};
  EXPECT_EQ(Runner(inputs, {ScanOf({"", "s", "x"}, {})}, {"last", "y"}, 8)(),
            "2: 6 25; 2x3: 1 3 6 14 19 25");
  Runner run(inputs, {ScanOf({"n", "s", "x"}, {{"directions", Dims{1}}})}, {"last", "y"}, 8);
  EXPECT_EQ(run(), "2: 6 19; 2x3: 3 5 6 15 19 0");
  EXPECT_THAT(run({{"n", List({3, 4})}}), HasSubstr("a length is 4, but must be from 0 to 3"));
}

// The same operators, with positions that the import knows and with ones that come from data.
TEST(Sequences, MeanTheSameInASegmentAndInTheInterpreter) {
  for (const bool from_data : {false, true}) {
    const auto position = [&](const std::string& name) {
      return from_data ? Op("Cast", {"p"}, {name}, {{"to", 7}}) : Const(name, Int(-2));
    };
    Runner run(
        {{"p", F({}, {-2})}, {"x", F({3}, {1, 2, 3})}},
        {position("i"), Op("SplitToSequence", {"x"}, {"a"}, {{"keepdims", 0}}),
         Op("SequenceAt", {"a", "i"}, {"two"}), Op("Neg", {"two"}, {"t"}),
         Op("SequenceInsert", {"a", "t", "i"}, {"b"}), Op("SequenceErase", {"b", "i"}, {"c"}),
         Op("SequenceInsert", {"c", "t"}, {"d"}), Op("SequenceInsert", {"c", "two"}, {"e"}),
         Op("SequenceErase", {"e"}, {"f"}), Op("SequenceLength", {"f"}, {"n"}),
         Op("ConcatFromSequence", {"d"}, {"y"}, {{"axis", -1}, {"new_axis", 1}}),
         Op("ConcatFromSequence", {"e"}, {"z"}, {{"axis", 0}, {"new_axis", 1}})},
        {"y", "z", "n"});
    EXPECT_EQ(run(), "4: 1 -2 3 -2; 4: 1 -2 3 2; scalar: 3");
    EXPECT_EQ(run.IsOneSegment(), !from_data);
    if (from_data) {
      EXPECT_THAT(run({{"p", F({}, {3})}}), HasSubstr("position 3 is outside a sequence of 3"));
    }
  }
}

TEST(Sequences, SplitBySizesOrIntoEqualParts) {
  const auto last = [](const HostTensor& split) {
    return Runner(
        {{"x", F({5}, {1, 2, 3, 4, 5})}},
        {Const("split", split), Const("i", Int(-1)), Op("SplitToSequence", {"x", "split"}, {"s"}),
         Op("SequenceAt", {"s", "i"}, {"y"})},
        {"y"})();
  };
  EXPECT_EQ(last(Int(3)), "2: 4 5");
  EXPECT_EQ(last(List({2, 0, 3})), "3: 3 4 5");
  EXPECT_THAT(last(Int(0)), HasSubstr("must be positive"));
  EXPECT_THAT(last(List({2, 2})), HasSubstr("do not make up an axis of 5"));
}

TEST(Sequences, UnbindAsPyTorchWritesIt) {
  const auto last = [](const HostTensor& split) {
    return Runner({{"x", F({2, 2}, {1, 2, 3, 4})}},
                  {Const("split", split), Const("i", Int(-1)),
                   Op("SplitToSequence", {"x", "split"}, {"s"}, {{"keepdims", 0}}),
                   Op("SequenceAt", {"s", "i"}, {"y"})},
                  {"y"})();
  };
  EXPECT_EQ(last(Int(1)), "2: 3 4");
  EXPECT_EQ(last(Int(2)), "2x2: 1 2 3 4");
  EXPECT_EQ(last(List({1, 1})), "1x2: 3 4");
}

TEST(Sequences, GrowInALoopWithoutCompilingAgain) {
  Runner run({{"n", Int(5)}},
             {Op("SequenceEmpty", {}, {"empty"}),
              LoopOf({"n", "", "empty"},
                     Body({"i", "go", "s"},
                          {Op("Mul", {"i", "i"}, {"t"}), Op("SequenceInsert", {"s", "t"}, {"r"})},
                          {"go", "r"}),
                     {"all"}),
              Op("ConcatFromSequence", {"all"}, {"y"}, {{"axis", 0}, {"new_axis", 1}})},
             {"y"});
  EXPECT_EQ(run(), "5: 0 1 4 9 16");
  EXPECT_EQ(run.backend.compiled.size(), 3);
  EXPECT_THAT(run({{"n", Int(0)}}), HasSubstr("the sequence is empty"));
}

TEST(Sequences, MapOverSequencesAndTensors) {
  Runner run({{"a", F({1}, {1})}, {"b", F({2}, {2, 3})}},
             {Op("SequenceConstruct", {"a", "b"}, {"s"}),
              Op("SequenceMap", {"s", "a"}, {"m"},
                 {{"body", Body({"a", "b"}, {Op("Sub", {"a", "b"}, {"r"})}, {"r"})}}),
              Op("ConcatFromSequence", {"m"}, {"y"}, {{"axis", 0}})},
             {"y"});
  EXPECT_EQ(run(), "3: 0 1 2");
}

TEST(Optionals, PassThroughBranches) {
  const std::vector<Node> nodes = {
      Op("Cast", {"x"}, {"c"}, {{"to", 9}}),
      If("c", Giving("Optional", {"x"}), Giving("Optional", {}), {"o"}),
      Op("OptionalHasElement", {"o"}, {"has"}), Op("OptionalGetElement", {"o"}, {"y"})};
  const HostTensors inputs = {{"x", F({}, {3})}};
  EXPECT_EQ(Runner(inputs, nodes, {"has", "y"})(), "scalar: 1; scalar: 3");
  EXPECT_EQ(Runner(inputs, nodes, {"has"})({{"x", F({}, {0})}}), "scalar: 0");
  EXPECT_THAT(Runner(inputs, nodes, {"y"})({{"x", F({}, {0})}}),
              HasSubstr("the optional is empty"));
}

}  // namespace
}  // namespace tessera::graph::onnx::programs
