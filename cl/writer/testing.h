// Runs written kernels on the test device, with that device's own lowering.

#ifndef TESSERA_CL_WRITER_TESTING_H_
#define TESSERA_CL_WRITER_TESTING_H_

#include <cmath>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "cl/runtime/kernel.h"
#include "cl/runtime/testing.h"
#include "cl/targets/lowerings.h"
#include "cl/writer/array.h"
#include "cl/writer/kernel_writer.h"
#include "cl/writer/tensor_argument.h"

namespace tessera::writer {

using Values = std::vector<double>;

inline const Lowering& DeviceLowering() {
  static const Lowering* const lowering = LoweringFor(TestContext().info()).release();
  return *lowering;
}

inline Values Tabulate(int64_t count, const std::function<double(int)>& value) {
  Values values(count);
  for (int i = 0; i < count; ++i) values[i] = value(i);
  return values;
}

inline Tensor TensorOf(const TensorInfo& info, const Values& values) {
  Tensor tensor = Must(Tensor::Allocate(TestContext(), info));
  Must(tensor.Upload(HostTensor(info.dtype, info.shape, values)));
  return tensor;
}

inline Values Read(const Tensor& tensor) {
  Values values(tensor.info().elements());
  Must(tensor.Download()).GetRun(0, 1, values);
  return values;
}

// A NaN matches a NaN. The tolerance is relative.
inline void ExpectValues(const Values& actual, const Values& expected, double tolerance = 0) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    const double a = actual[i];
    const double e = expected[i];
    const bool near = std::isfinite(e) && std::abs(a - e) <= tolerance * std::abs(e);
    ASSERT_TRUE(a == e || near || (std::isnan(a) && std::isnan(e)))
        << "element " << i << " is " << a << ", not " << e;
  }
}

// A kernel that makes many checks, since each program costs a compilation. The same checks are made
// of every work-item, each against its own values.
class Probe : public KernelWriter {
 public:
  explicit Probe(int work_items = 1, absl::string_view name = "probe")
      : KernelWriter(name, DeviceLowering()), work_items_(work_items) {
    RequireLocalSize({work_items, 1, 1});
  }

  // An argument that is bound to `tensor`.
  TensorArgument Bound(const Tensor& tensor, Access access) {
    const std::string name = absl::StrCat("tensor", tensors_.size());
    tensors_.emplace(name, tensor);
    return {*this, name, TensorType::Of(tensor.info(), access)};
  }

  // A tile that the compiler cannot know, row by row.
  Tile Input(DataType type, const Values& values, int rows = 1) {
    const DataType stored = ValueType(type);
    const int columns = static_cast<int>(values.size()) / rows;
    Values& pool = inputs_[stored];
    std::vector<Tile> loaded(rows);
    for (int row = 0; row < rows; ++row) {
      loaded[row] = Pool("in", stored, Access::kRead).Load(pool.size() + row * columns, columns);
    }
    pool.insert(pool.end(), values.begin(), values.end());
    return Let("input", Cast(Tile::JoinRows(loaded), type));
  }

  // That the tile holds `expected` here, by work-item and then row by row.
  void Expect(const Tile& tile, const Values& expected, double tolerance = 0,
              const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    ASSERT_TRUE(tile.ok()) << file << ":" << line << ": " << tile.error();
    const DataType stored = ValueType(tile.dtype());
    const int size = tile.rows() * tile.columns();
    int& used = output_sizes_[stored];
    for (int row = 0; row < tile.rows(); ++row) {
      Pool("out", stored, Access::kWrite)
          .Store(LocalId(0) * size + (used + row * tile.columns()), Cast(tile.Row(row), stored));
    }
    checks_.push_back({stored, used, size * work_items_, expected, tolerance, file, line});
    used += size * work_items_;
  }

  // Runs one work-group, makes the checks and returns the kernel's text.
  std::string Run() {
    for (const auto& [type, values] : inputs_) {
      tensors_.emplace(PoolName("in", type), TensorOf({type, {std::ssize(values)}}, values));
    }
    for (const auto& [type, size] : output_sizes_) {
      tensors_.emplace(PoolName("out", type), TensorOf({type, {size}}, Values(size, kUnwritten)));
    }
    const KernelSource source = Must(Finish());
    Kernel kernel = Must(Kernel::Create(TestContext(), source));
    Must(kernel.Bind({.tensors = tensors_, .window = Window::Of({work_items_})}));
    Must(kernel.Enqueue());
    for (const Check& check : checks_) {
      const testing::ScopedTrace trace(check.file, check.line, NameOf(check.type));
      const Values all = Read(tensors_.at(PoolName("out", check.type)));
      const auto first = all.begin() + check.first;
      ExpectValues({first, first + check.count}, check.expected, check.tolerance);
    }
    return source.text;
  }

  // What a check finds if the kernel never gets to it.
  static constexpr double kUnwritten = 113;

 private:
  struct Check {
    DataType type;
    int first;
    int count;
    Values expected;
    double tolerance;
    const char* file;
    int line;
  };

  static std::string PoolName(absl::string_view role, DataType type) {
    return absl::StrCat(role, "_", NameOf(type));
  }
  Array Pool(absl::string_view role, DataType type, Access access) {
    return TensorArgument(*this, PoolName(role, type), {.dtype = type, .access = access}).array();
  }

  int work_items_;
  Tensors tensors_;
  std::map<DataType, Values> inputs_;
  std::map<DataType, int> output_sizes_;
  std::vector<Check> checks_;
};

}  // namespace tessera::writer

#endif  // TESSERA_CL_WRITER_TESTING_H_
