// Builds a random ONNX model node by node. It computes each node as it is added, so what follows
// can be chosen by the shapes and the values that are there.
//
// Floats are f32 while it builds. No call fails by itself: after a node that is invalid, ok() is
// false and the values are placeholders.

#ifndef TESSERA_CONFORMANCE_GRAPHS_MODEL_BUILDER_H_
#define TESSERA_CONFORMANCE_GRAPHS_MODEL_BUILDER_H_

#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "conformance/graphs/graph_case.h"
#include "conformance/inputs/random.h"

namespace tessera::conformance {

class ModelBuilder {
 public:
  using Value = std::string;  // Its name.
  using Attributes = graph::onnx::Attributes;

  static constexpr int64_t kOpset = 21;

  enum class Floats { kF32, kStoredInF16, kComputedInF16 };

  ModelBuilder(Random& random, Floats floats);

  Floats floats() const { return floats_; }
  bool ok() const { return ok_; }

  int64_t Between(int64_t low, int64_t high) { return random_->Between(low, high); }
  bool OneIn(int64_t count) { return Between(1, count) == 1; }
  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[Between(0, std::ssize(choices) - 1)];
  }
  HostTensor Uniform(const Dims& shape, double low, double high, DataType type = DataType::kF32);
  // Random data that often has what breaks rewrites: outliers, a large scale or mean, zeros,
  // infinities or NaN.
  HostTensor AdversarialData(const Dims& shape);

  Value Input(const HostTensor& data);
  Value Constant(const HostTensor& data);
  Value Scalar(double number, DataType type = DataType::kF32);
  Value Integers(const Dims& numbers);
  // Returns the last of the node's outputs.
  Value Apply(const std::string& type, const std::vector<Value>& inputs,
              const Attributes& attributes = {}, int outputs = 1);

  const HostTensor& DataOf(const Value& value) const { return *values_.at(value); }
  Dims ShapeOf(const Value& value) const { return DataOf(value).shape(); }
  // Of its finite elements.
  double GreatestMagnitude(const Value& value) const;

  GraphCase Finish(const std::vector<Value>& outputs) const;

 private:
  Value Add(const char* prefix, const HostTensor& data);
  HostTensor AsStored(const HostTensor& data) const;

  Random* random_;
  Floats floats_;
  GraphCase case_;
  std::map<Value, std::shared_ptr<const HostTensor>> values_;
  bool ok_ = true;
};

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GRAPHS_MODEL_BUILDER_H_
