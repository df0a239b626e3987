// Dense tensors past 4 GiB, 2^31 elements and 2^32 elements. `Full` needs 40 GiB of device memory;
// `ScaledDown` is the same with the boundaries moved down, for any device.
//
// Inputs repeat a table of small integers whose length is prime. So the device fills them by
// copying, addresses a power of two apart hold unrelated values, and every sum is a whole number.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <functional>
#include <iostream>
#include <random>
#include <set>
#include <vector>

#include "cl/ops/convolution/convolution.h"
#include "cl/ops/elementwise/elementwise.h"
#include "cl/ops/matrix/matrix.h"
#include "cl/ops/reduction/reduction.h"
#include "cl/plan/plan.h"
#include "cl/runtime/testing.h"
#include "core/ops/case_line.h"

namespace tessera {
namespace {

using enum DataType;

constexpr int64_t kPeriod = 4093;
constexpr int64_t kFull = int64_t{1} << 31;
constexpr int64_t kScaledDown = int64_t{1} << 17;
constexpr int64_t kLongestCopy = int64_t{1} << 30;

// Element `index` of the first or the second input.
int64_t At(int input, int64_t index) {
  static const std::vector<int> kTables = [] {
    std::mt19937 random(1);
    std::vector<int> tables(2 * kPeriod);
    for (int& value : tables) value = static_cast<int>(random() % 5) - 2;
    return tables;
  }();
  return kTables[input * kPeriod + index % kPeriod];
}

// Of terms that read the inputs at evenly spaced addresses, and so repeat with them.
int64_t Sum(int64_t count, const std::function<int64_t(int64_t)>& term) {
  int64_t sum = 0;
  for (int64_t i = 0; i < std::min(count, kPeriod); ++i)
    sum += term(i) * ((count - 1 - i) / kPeriod + 1);
  return sum;
}

// Copies the buffer's first bytes over the rest of it.
void Repeat(const Tensor& tensor, int64_t first_bytes) {
  const int64_t bytes = tensor.info().span_bytes();
  for (int64_t done = first_bytes; done < bytes;) {
    const int64_t from = done % first_bytes;
    const int64_t step = std::min({done - from, bytes - done, kLongestCopy});
    Must(ClStatus(clEnqueueCopyBuffer(TestContext().queue(), tensor.buffer(), tensor.buffer(), from,
                                      done, step, 0, nullptr, nullptr),
                  "clEnqueueCopyBuffer"));
    done += step;
  }
}

Tensor Part(const Tensor& tensor, int64_t first, int64_t count) {
  TensorInfo info(tensor.info().dtype, {count});
  info.offset = first;
  return Must(tensor.View(info));
}

Tensor Periodic(const TensorInfo& info, const std::function<int64_t(int64_t)>& value) {
  const Tensor tensor = Must(Tensor::Allocate(TestContext(), info));
  HostTensor period(info.dtype, {std::min(info.elements(), 16 * kPeriod)});
  for (int64_t i = 0; i < period.elements(); ++i) period.Set(i, static_cast<double>(value(i)));
  Must(Part(tensor, 0, period.elements()).Upload(period));
  Repeat(tensor, period.info().span_bytes());
  return tensor;
}

class LargeTensors : public testing::TestWithParam<int64_t> {
 protected:
  using Formula = std::function<int64_t(int64_t index)>;

  // How many rows of this length pass `times` the boundary by a sixteenth.
  static int64_t Rows(int64_t length, int times = 1) {
    return GetParam() / 16 * 17 * times / length + 1;
  }

  template <typename Op>
  static void Check(const Op& op, const TensorInfos& infos, const Formula& expected) {
    const auto start = std::chrono::steady_clock::now();
    const auto report = [&](const char* phase) {
      Must(TestContext().Finish());
      const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
      std::cout << "  " << elapsed.count() << " s: " << phase << '\n' << std::flush;
    };
    const Plan plan = Must(Plan::Create(TestContext(), op, infos));
    std::cout << FormatCase({plan.problem(), plan.variant()}) << '\n' << std::flush;
    report("planned");
    Tensors tensors = {
        {"dst", Periodic(plan.problem().tensor("dst"), [](int64_t) { return 111; })}};
    const std::vector<std::string> inputs = plan.problem().inputs();
    for (int input = 0; input < std::ssize(inputs); ++input) {
      tensors.emplace(inputs[input],
                      Periodic(infos.at(inputs[input]), [=](int64_t i) { return At(input, i); }));
    }
    const Binding binding = Must(plan.Bind(tensors));
    report("filled");
    Must(binding.Run());
    report("ran");
    EXPECT_EQ(FirstMismatch(tensors, expected), "");
    report("checked");

    // Now the inputs hold what a kernel would read if its addresses wrapped around.
    for (const std::string& slot : inputs)
      Repeat(tensors.at(slot), GetParam() * SizeOf(infos.at(slot).dtype));
    Must(binding.Run());
    EXPECT_NE(FirstMismatch(tensors, expected), "") << "the check is blind";
    report("checked the check");
  }

  static void CheckConvolution(DataType type, Layout layout, int64_t images, int64_t height,
                               bool depthwise) {
    constexpr int64_t kWidth = 16;
    constexpr int64_t kChannels = 64;
    const bool last = layout == Layout::kChannelsLast;
    const TensorInfo src(type, last ? Dims{images, height, kWidth, kChannels}
                                    : Dims{images, kChannels, height, kWidth});
    const int64_t depth = depthwise ? 1 : kChannels;
    const TensorInfo weights(type,
                             last ? Dims{kChannels, 3, 3, depth} : Dims{kChannels, depth, 3, 3});
    const std::vector<int> order = last ? std::vector{0, 1, 2, 3} : std::vector{0, 2, 3, 1};
    const Dims s = Must(src.Permute(order)).strides;
    const Dims w = Must(weights.Permute(order)).strides;
    Check(Conv2d{.layout = layout, .pad = {1, 1, 1, 1}, .groups = kChannels / depth},
          {{"src", src}, {"weights", weights}}, [&](int64_t index) {
            const int64_t output = index / s[3] % kChannels;
            int64_t sum = 0;
            for (int tap = 0; tap < 9; ++tap) {
              const int64_t y = index / s[1] % height + tap / 3 - 1;
              const int64_t x = index / s[2] % kWidth + tap % 3 - 1;
              if (y < 0 || y >= height || x < 0 || x >= kWidth) continue;
              const int64_t pixel = index / s[0] * s[0] + y * s[1] + x * s[2];
              const int64_t filter = output * w[0] + tap / 3 * w[1] + tap % 3 * w[2];
              for (int64_t c = 0; c < depth; ++c)
                sum += At(0, pixel + (depthwise ? output : c) * s[3]) * At(1, filter + c * w[3]);
            }
            return sum;
          });
  }

  template <typename Op>
  static void CheckProduct(const Op& op, DataType type, int64_t batch, int64_t m, int64_t n,
                           int64_t k) {
    Check(op, {{"a", {type, {batch, m, k}}}, {"b", {type, {batch, k, n}}}}, [=](int64_t index) {
      const int64_t a = index / n * k;
      const int64_t b = index / (m * n) * k * n + index % n;
      return Sum(k, [=](int64_t i) { return At(0, a + i) * At(1, b + i * n); });
    });
  }

 private:
  // Pairs of first and last + 1: around each place where a tensor passes a boundary, in elements or
  // in bytes, at both ends, and spread between.
  static std::set<std::pair<int64_t, int64_t>> RunsToCheck(const Tensors& tensors) {
    const int64_t outputs = tensors.at("dst").info().elements();
    if (outputs <= 4096) return {{0, outputs}};
    std::set<std::pair<int64_t, int64_t>> runs;
    const auto around = [&](double share, int64_t reach) {
      const auto middle = static_cast<int64_t>(share * static_cast<double>(outputs));
      if (share <= 1)
        runs.emplace(std::max<int64_t>(middle - reach, 0), std::min(middle + reach, outputs));
    };
    for (const auto& [slot, tensor] : tensors) {
      for (const int64_t size : {tensor.info().elements(), tensor.info().span_bytes()}) {
        for (const int64_t boundary : {GetParam(), 2 * GetParam()})
          around(static_cast<double>(boundary) / static_cast<double>(size), 512);
      }
    }
    constexpr int kParts = 211;
    for (int i = 0; i <= kParts; ++i) around(1.0 * i / kParts, i % kParts == 0 ? 512 : 4);
    return runs;
  }

  static std::string FirstMismatch(const Tensors& tensors, const Formula& expected) {
    for (const auto& [first, end] : RunsToCheck(tensors)) {
      const HostTensor values = Must(Part(tensors.at("dst"), first, end - first).Download());
      for (int64_t i = first; i < end; ++i) {
        // A transform may round, but a wrong term changes a sum by 1 or more.
        if (std::round(values.Get(i - first)) == static_cast<double>(expected(i))) continue;
        return absl::StrCat("element ", i, " is ", values.Get(i - first), ", not ", expected(i));
      }
    }
    return "";
  }
};

TEST_P(LargeTensors, GemmOfManyRows) {
  CheckProduct(Gemm(), kF16, 1, Rows(128, 2), 128, 128);
  CheckProduct(Gemm(), kF32, 1, Rows(128), 128, 128);
  CheckProduct(QuantizedGemm(), kS8, 1, Rows(128), 128, 128);
}
TEST_P(LargeTensors, GemmOfLongRows) {
  CheckProduct(Gemm(), kF16, 1, 128, 8 * Rows(8 * 128, 2), 128);
}
TEST_P(LargeTensors, GemmOfManyBatches) {
  CheckProduct(Gemm(), kF16, Rows(64 * 64, 2), 64, 64, 64);
}
TEST_P(LargeTensors, GemmOfLongSums) { CheckProduct(Gemm(), kF32, 1, 32, 32, Rows(32)); }

TEST_P(LargeTensors, ConvolutionOfManyImages) {
  CheckConvolution(kF16, Layout::kChannelsLast, Rows(8 * 1024, 2), 8, /*depthwise=*/false);
}
TEST_P(LargeTensors, ConvolutionOfOneImage) {
  CheckConvolution(kF32, Layout::kChannelsLast, 1, Rows(1024), /*depthwise=*/false);
  CheckConvolution(kF16, Layout::kChannelsFirst, 1, Rows(1024, 2), /*depthwise=*/false);
  CheckConvolution(kF16, Layout::kChannelsLast, 1, Rows(1024, 2), /*depthwise=*/true);
}

TEST_P(LargeTensors, Elementwise) {
  const TensorInfo bytes(kS8, {Rows(1001, 2), 1001});
  Check(Binary(), {{"a", bytes}, {"b", bytes}}, [](int64_t i) { return At(0, i) + At(1, i); });
  Check(Binary{.function = Binary::Function::kMultiply},
        {{"a", F32({Rows(128), 128})}, {"b", F32({128})}},
        [](int64_t i) { return At(0, i) * At(1, i % 128); });
}

TEST_P(LargeTensors, Reduction) {
  Check(Reduce{.axes = {1}}, {{"src", {kF16, {Rows(128, 2), 128}}}},
        [](int64_t row) { return Sum(128, [=](int64_t i) { return At(0, row * 128 + i); }); });
  const int64_t rows = Rows(1024);
  Check(Reduce{.axes = {0}}, {{"src", F32({rows, 1024})}}, [=](int64_t column) {
    return Sum(rows, [=](int64_t i) { return At(0, i * 1024 + column); });
  });
  Check(Reduce(), {{"src", {kS32, {rows, 1024}}}},
        [=](int64_t) { return Sum(rows * 1024, [](int64_t i) { return At(0, i); }); });
}

INSTANTIATE_TEST_SUITE_P(ScaledDown, LargeTensors, testing::Values(kScaledDown));
INSTANTIATE_TEST_SUITE_P(Full, LargeTensors, testing::Values(kFull));

}  // namespace
}  // namespace tessera
