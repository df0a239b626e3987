// Prints the likeliest classes of a photograph, by an ONNX model that was trained on ImageNet.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <fstream>
#include <iostream>
#include <memory>
#include <numeric>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "gd.h"
#include "tessera/model.h"

namespace tessera {
namespace {

constexpr int kColours = 3;
constexpr double kMean[kColours] = {0.485, 0.456, 0.406};
constexpr double kDeviation[kColours] = {0.229, 0.224, 0.225};

// The square in the middle of the picture, scaled and normalised, with its colours first.
absl::StatusOr<HostTensor> ReadPicture(const std::string& path, int size) {
  using Picture = std::unique_ptr<gdImage, void (*)(gdImagePtr)>;
  const Picture whole(gdImageCreateFromFile(path.c_str()), gdImageDestroy);
  if (whole == nullptr)
    return InvalidArgument(path, " is no image of the kind that its name says, or cannot be read");
  const int side = std::min(whole->sx, whole->sy);
  const Picture scaled(gdImageCreateTrueColor(size, size), gdImageDestroy);
  gdImageCopyResampled(scaled.get(), whole.get(), 0, 0, (whole->sx - side) / 2,
                       (whole->sy - side) / 2, size, size, side, side);

  HostTensor image(DataType::kF32, {1, kColours, size, size});
  for (int i = 0; i < size * size; ++i) {
    const int pixel = gdImageGetTrueColorPixel(scaled.get(), i % size, i / size);
    const int levels[kColours] = {gdTrueColorGetRed(pixel), gdTrueColorGetGreen(pixel),
                                  gdTrueColorGetBlue(pixel)};
    for (int colour = 0; colour < kColours; ++colour) {
      image.Set(colour * size * size + i,
                (levels[colour] / 255.0 - kMean[colour]) / kDeviation[colour]);
    }
  }
  return image;
}

absl::Status PrintLikeliest(const std::string& model_path, const std::string& labels_path,
                            const std::string& picture_path) {
  std::ifstream file(labels_path);
  std::vector<std::string> labels;
  for (std::string line; std::getline(file, line);) labels.push_back(line);
  if (labels.empty()) return InvalidArgument("no labels could be read from ", labels_path);

  TESSERA_ASSIGN_OR_RETURN(const auto context, Context::Create());
  TESSERA_ASSIGN_OR_RETURN(graph::Model model, graph::Model::Load(context, model_path));
  if (model.inputs().size() != 1 || model.outputs().size() != 1)
    return InvalidArgument(model_path, " must have one input and one output");
  const graph::Port& input = model.inputs()[0];
  const int64_t size = input.shape && input.shape->size() == 4 ? input.shape->back().size : -1;
  if (size < 1 || size > 4096)
    return InvalidArgument(model_path,
                           " must take N x 3 x S x S images, with a fixed S of 1 to 4096");

  TESSERA_ASSIGN_OR_RETURN(const HostTensor image,
                           ReadPicture(picture_path, static_cast<int>(size)));
  TESSERA_ASSIGN_OR_RETURN(const HostTensors outputs, model.Run({{input.name, image}}));
  const HostTensor& scores = outputs.begin()->second;
  if (scores.elements() != std::ssize(labels))
    return InvalidArgument("there are ", labels.size(), " labels for ", scores.elements(),
                           " classes");

  std::vector<int64_t> classes(labels.size());
  std::iota(classes.begin(), classes.end(), 0);
  std::ranges::stable_sort(classes, {}, [&](int64_t i) { return -scores.Get(i); });
  const auto odds = [&](int64_t i) { return std::exp(scores.Get(i) - scores.Get(classes[0])); };
  double total = 0;
  for (const int64_t i : classes) total += odds(i);
  classes.resize(std::min<size_t>(classes.size(), 5));
  for (const int64_t i : classes) absl::PrintF("%5.1f%% %s\n", 100 * odds(i) / total, labels[i]);
  return absl::OkStatus();
}

}  // namespace
}  // namespace tessera

int main(int argc, char** argv) {
  const absl::Status status =
      argc == 4 ? tessera::PrintLikeliest(argv[1], argv[2], argv[3])
                : absl::InvalidArgumentError("usage: classify MODEL.onnx LABELS.txt PICTURE");
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 2;
}
