#include "cl/runtime/tensor.h"

#include <algorithm>
#include <array>
#include <random>

#include "cl/runtime/internals.h"
#include "cl/runtime/testing.h"

namespace tessera {
namespace {

using ::testing::ElementsAre;

TensorInfo Stored(TensorInfo info, Storage storage) {
  info.storage = storage;
  return info;
}

int64_t AddressOf(const TensorInfo& info, int64_t index) {
  int64_t address = info.offset;
  for (int axis = info.rank() - 1; axis >= 0; index /= info.dim(axis--)) {
    address += index % info.dim(axis) * info.stride(axis);
  }
  return address;
}

TensorInfo RandomView(TensorInfo info, std::mt19937& random) {
  for (int axis = 0; axis < info.rank(); ++axis) {
    if (random() % 2 == 0) continue;
    const int64_t start = random() % info.dim(axis);
    const int64_t step = 1 + random() % 2;
    info = Must(info.Slice(axis, start, start + 1 + random() % (info.dim(axis) - start), step));
  }
  std::vector<int> axes = {0, 1, 2, 3};
  if (random() % 2 == 0) std::shuffle(axes.begin(), axes.end(), random);
  return Must(info.Permute(axes));
}

TEST(Tensor, ViewsTransferTheirOwnElementsAndNoOthers) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    const Storage storage = round % 4 == 0 ? Storage::kImage1d : Storage::kBuffer;
    const Tensor whole = Must(Tensor::Allocate(TestContext(), Stored(F32({3, 5, 2, 7}), storage)));
    std::vector<float> expected = Iota(210);
    Must(whole.Upload(expected));
    const Tensor view = Must(whole.View(RandomView(whole.info(), random)));
    const std::vector<float> values = Iota(view.info().elements(), 1000);
    Must(view.Upload(values));
    for (int i = 0; i < std::ssize(values); ++i) expected[AddressOf(view.info(), i)] = values[i];
    ASSERT_EQ(ValuesOf(whole), expected) << round;
    ASSERT_EQ(ValuesOf(view), values) << round;
  }
}

TEST(Tensor, PitchedRowsUploadAtEveryOffsetUpToTheBuffersEnd) {
  TensorInfo rows = F32({3, 4});
  rows.strides = {7, 1};
  for (rows.offset = 0; rows.offset < 8; ++rows.offset) {
    std::vector<float> expected = Iota(rows.offset + 18);
    const Tensor whole = IotaTensor(TestContext(), {std::ssize(expected)});
    const std::vector<float> values = Iota(12, 1000);
    Must(Must(whole.View(rows)).Upload(values));
    for (int i = 0; i < 12; ++i) expected[AddressOf(rows, i)] = values[i];
    EXPECT_EQ(ValuesOf(whole), expected) << rows.offset;
  }
}

TEST(Tensor, ImagesRoundTripWithAndWithoutPadding) {
  for (const DataType dtype : {DataType::kF32, DataType::kF16}) {
    for (const Dims& shape : {Dims{1}, {3, 8}, {2, 3, 5}, {7, 1}}) {
      HostTensor values(dtype, shape);
      for (int i = 0; i < values.elements(); ++i) values.Set(i, i + 1);
      const Tensor image =
          Must(Tensor::Allocate(TestContext(), Stored(values.info(), Storage::kImage2d)));
      Must(image.Upload(values));
      const Tensor wrapped = Must(Tensor::Wrap(TestContext(), image.memory(), image.info()));
      const HostTensor back = Must(wrapped.Download());
      for (int i = 0; i < values.elements(); ++i) ASSERT_EQ(back.Get(i), i + 1);
    }
  }
}

TEST(Tensor, EmptyTensorsAndScalarsWork) {
  for (const Storage storage : {Storage::kBuffer, Storage::kImage1d, Storage::kImage2d}) {
    const Tensor empty = Must(Tensor::Allocate(TestContext(), Stored(F32({3, 0}), storage)));
    Must(empty.Upload(std::vector<float>()));
    EXPECT_TRUE(ValuesOf(empty).empty());
    EXPECT_TRUE(Must(empty.Map(Access::kRead)).bytes().empty());
  }
  std::vector<float> none;
  EXPECT_TRUE(Tensor::WrapHost(TestContext(), none, {0}).ok());
  EXPECT_THAT(ValuesOf(IotaTensor(TestContext(), {}, 7)), ElementsAre(7));
}

TEST(Tensor, BroadcastViewsCanOnlyBeRead) {
  const Tensor row = IotaTensor(TestContext(), {2});
  const Tensor rows = Must(row.View(Must(row.info().BroadcastTo({2, 2}))));
  EXPECT_THAT(ValuesOf(rows), ElementsAre(1, 2, 1, 2));
  ExpectInvalid(rows.Upload(Iota(4)), "overlap");
}

TEST(Tensor, MappingsDescribeTheirLayout) {
  const Tensor whole = IotaTensor(TestContext(), {2, 3});
  {
    const Mapping mapping = Must(SliceOf(whole, 1, 1, 2).Map(Access::kWrite));
    reinterpret_cast<float*>(mapping.bytes().data())[mapping.info().stride(0)] = -1;
  }
  EXPECT_THAT(ValuesOf(whole), ElementsAre(1, 2, 3, 4, -1, 6));
}

TEST(Tensor, WrapsHostMemoryWithItsTrueAlignment) {
  alignas(128) std::array<float, 8> memory = {};
  std::span<float> tail = std::span(memory).subspan(2);
  const Tensor tensor = Must(Tensor::WrapHost(TestContext(), tail, {2, 3}));
  EXPECT_EQ(tensor.info().base_alignment, 8);
  EXPECT_EQ(Must(tensor.View(F32({6}))).info().base_alignment, 8);
  EXPECT_EQ(Must(Tensor::Wrap(TestContext(), tensor.memory(), F32({6}))).info().base_alignment, 8);
  Must(tensor.Upload(Iota(6)));
  const Mapping mapping = Must(tensor.Map(Access::kRead));
  EXPECT_EQ(static_cast<void*>(mapping.bytes().data()), tail.data());
  EXPECT_THAT(memory, ElementsAre(0, 0, 1, 2, 3, 4, 5, 6));
}

TEST(Tensor, ConstHostMemoryIsNeverWritten) {
  const std::vector<float> values = Iota(4);
  const Tensor tensor = Must(Tensor::WrapHost(TestContext(), values, {4}));
  ExpectInvalid(tensor.Upload(Iota(4, 9)), "const");
  ExpectInvalid(tensor.Map(Access::kWrite), "const");
  EXPECT_FALSE(RuntimeInternals::Allows(tensor, Access::kWrite));
  EXPECT_EQ(ValuesOf(tensor), values);
}

TEST(Tensor, WrapsABufferAsAnImageAndBack) {
  const Tensor buffer = IotaTensor(TestContext(), {8});
  const Tensor image =
      Must(Tensor::Wrap(TestContext(), buffer.memory(), Stored(F32({8}), Storage::kImage1d)));
  EXPECT_NE(image.memory(), buffer.memory());
  const Tensor again = Must(Tensor::Wrap(TestContext(), image.memory(), image.info()));
  EXPECT_EQ(again.memory(), image.memory());
  EXPECT_EQ(RuntimeInternals::Origin(again).owner, buffer.memory());
  EXPECT_EQ(Must(again.View(F32({8}))).memory(), buffer.memory());
}

bool HasImagesOverBuffers() { return TestContext().info().image_pitch_alignment > 0; }

// 2x3x8, in rows of 1024 elements, which is a pitch that suits every device.
Tensor PitchedRows(const Tensor& whole) { return SliceOf(whole, 2, 0, 8); }

TEST(AsImage, EachRouteHoldsTheDataAndOnlyTheCopyIsApart) {
  for (const Storage route : {Storage::kImage2dOverBuffer, Storage::kImage1d, Storage::kImage2d}) {
    const Tensor rows = PitchedRows(IotaTensor(TestContext(), {2, 3, 1024}));
    const std::vector<float> before = ValuesOf(rows);
    const absl::StatusOr<Tensor> image = rows.AsImage(Access::kRead, route);
    if (route == Storage::kImage2dOverBuffer && !HasImagesOverBuffers()) {
      ExpectUnimplemented(image, "extension cl_khr_image2d_from_buffer");
      continue;
    }
    EXPECT_EQ(Must(image).info().storage, route);
    EXPECT_FALSE(RuntimeInternals::Allows(*image, Access::kWrite));
    EXPECT_FALSE(
        RuntimeInternals::Allows(Must(rows.AsImage(Access::kWrite, route)), Access::kRead));
    EXPECT_EQ(ValuesOf(*image), before);
    Must(rows.Upload(Iota(48)));
    EXPECT_EQ(ValuesOf(*image), route == Storage::kImage2d ? before : Iota(48));
    if (route == Storage::kImage2d) continue;
    EXPECT_EQ(RuntimeInternals::Origin(*image).owner, RuntimeInternals::Origin(rows).owner);
    EXPECT_EQ(RuntimeInternals::MemoryLayout(*image).strides, rows.info().strides);
  }
}

TEST(AsImage, TakesTheFirstRouteThatFits) {
  const auto route = [](const Tensor& tensor) {
    const Tensor image = Must(tensor.AsImage(Access::kRead));
    EXPECT_EQ(ValuesOf(image), ValuesOf(tensor));
    return image.info().storage;
  };
  const Tensor whole = IotaTensor(TestContext(), {2, 3, 1024});
  EXPECT_EQ(route(PitchedRows(whole)),
            HasImagesOverBuffers() ? Storage::kImage2dOverBuffer : Storage::kImage1d);
  EXPECT_EQ(route(SliceOf(whole, 2, 4, 12)), Storage::kImage1d);
  EXPECT_EQ(route(SliceOf(whole, 2, 1, 9)), Storage::kImage2d);
  EXPECT_EQ(route(SliceOf(whole, 2, 0, 7)), Storage::kImage2d);
  const Tensor dense = SliceOf(whole, 0, 1, 2);
  EXPECT_EQ(ValuesOf(Must(dense.AsImage(Access::kRead, Storage::kImage2d))), ValuesOf(dense));
}

TEST(AsImage, SaysWhyNot) {
  const Context& context = TestContext();
  const Tensor whole = IotaTensor(context, {2, 3, 1024});
  ExpectInvalid(SliceOf(whole, 2, 0, 7).AsImage(Access::kWrite), "channels");
  ExpectInvalid(
      SliceOf(IotaTensor(context, {2, 6}), 1, 0, 4).AsImage(Access::kRead, Storage::kImage1d),
      "pitch");
  ExpectInvalid(Must(whole.View({DataType::kS32, {4}})).AsImage(Access::kRead), "f32 or f16");
  ExpectUnimplemented(
      Must(Tensor::Allocate(context, F32({context.info().max_image2d_height + 1, 4})))
          .AsImage(Access::kRead, Storage::kImage2d),
      "size limit");
  ExpectInvalid(Must(whole.AsImage(Access::kRead)).AsImage(Access::kRead), "already");
  const std::vector<float> constant = Iota(8);
  ExpectInvalid(Must(Tensor::WrapHost(context, constant, {8})).AsImage(Access::kWrite),
                "read-only");
}

TEST(AsImage, A2dImageOverABufferNeedsTheExtensionAndOneAlignedPitch) {
  const Context& context = TestContext();
  const TensorInfo info = Stored(F32({2, 3, 8}), Storage::kImage2dOverBuffer);
  if (!HasImagesOverBuffers())
    return ExpectUnimplemented(Tensor::Allocate(context, info), "extension");
  const Tensor image = Must(Tensor::Allocate(context, info));
  Must(image.Upload(Iota(48)));
  EXPECT_EQ(ValuesOf(image), Iota(48));

  const auto over = [&](const Tensor& tensor) {
    return tensor.AsImage(Access::kRead, info.storage);
  };
  const Tensor whole = IotaTensor(context, {2, 3, 1024});
  ExpectInvalid(over(SliceOf(whole, 1, 0, 2)), "no single pitch");
  ExpectInvalid(over(SliceOf(whole, 0, 1, 2)), "offset 0");
  if (context.info().image_pitch_alignment == 1) return;
  ExpectInvalid(over(IotaTensor(context, {5, 4})), "pitch is 16 bytes");
  ExpectInvalid(over(Must(Tensor::Allocate(context, PitchedRows(whole).info()))), "memory has");
}

TEST(Tensor, AKernelMaySeeSomeWholeRowsOfA2dImage) {
  const Tensor image =
      Must(Tensor::Allocate(TestContext(), Stored(F32({6, 8}), Storage::kImage2d)));
  TensorInfo rows = Must(image.info().Slice(0, 1, 6, 2));
  const Tensor view = Must(RuntimeInternals::KernelView(image, rows));
  ExpectInvalid(view.Upload(Iota(24)), "dense");
  ExpectInvalid(view.Download(), "dense");
  rows.offset = 4;
  ExpectInvalid(RuntimeInternals::KernelView(image, rows), "whole rows");
  rows.offset = 16;
  ExpectInvalid(RuntimeInternals::KernelView(image, rows), "7 high");
}

TEST(Tensor, RefusesMemoryThatDoesNotFit) {
  const Context& context = TestContext();
  const Tensor six = IotaTensor(context, {6});
  ExpectInvalid(Tensor::Wrap(context, six.memory(), F32({7})), "needs 28 bytes");
  ExpectInvalid(six.View(Stored(F32({6}), Storage::kImage1d)), "needs 32 bytes");
  ExpectInvalid(six.View(Stored(F32({4}), Storage::kImage2d)), "a buffer cannot be seen");
  ExpectInvalid(Tensor::Wrap(Must(Context::Create()), six.memory(), F32({6})), "another context");
  ExpectInvalid(Tensor::Wrap(context, nullptr, F32({6})), "null");
  const Tensor image = Must(Tensor::Allocate(context, Stored(F32({2, 8}), Storage::kImage2d)));
  ExpectInvalid(image.View(Stored(F32({4, 4}), Storage::kImage2d)), "this one is 2 by 2");
  ExpectInvalid(image.View(Stored({DataType::kF16, {2, 8}}, Storage::kImage2d)), "format");
  alignas(4) std::array<std::byte, 9> bytes = {};
  ExpectInvalid(Tensor::WrapHost(context, std::span(bytes.data() + 1, 8), F32({2})), "aligned");
}

TEST(Tensor, RefusesHostArraysThatDoNotMatch) {
  const Tensor six = IotaTensor(TestContext(), {6});
  ExpectInvalid(six.Upload(Iota(5)), "has 20");
  ExpectInvalid(six.Upload(std::vector<int32_t>(6)), "holds s32");
  ExpectInvalid(six.Upload(HostTensor(DataType::kF32, {2, 3})), "2x3");
  EXPECT_EQ(ValuesOf(six), Iota(6));
}

TEST(Tensor, NamesTheDevicesLimits) {
  const Context& context = TestContext();
  const DeviceInfo& device = context.info();
  for (const TensorInfo& info :
       {Stored(F32({device.max_image2d_height + 1, 4}), Storage::kImage2d),
        Stored(F32({4 * device.max_image2d_width + 1}), Storage::kImage2d),
        Stored(F32({4 * device.max_image1d_pixels + 1}), Storage::kImage1d)}) {
    ExpectUnimplemented(Tensor::Allocate(context, info), "image size limit");
  }
  ExpectError(Tensor::Allocate(context, F32({device.max_allocation_bytes})).status(),
              absl::StatusCode::kResourceExhausted, "allocation limit");
}

}  // namespace
}  // namespace tessera
