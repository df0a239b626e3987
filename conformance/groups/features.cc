#include "conformance/groups/features.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "conformance/sweep/dimensions.h"
#include "core/math.h"
#include "core/ops/case_line.h"
#include "core/ops/known_operators.h"

namespace tessera::conformance {
namespace {

using enum Feature::Kind;
using KeyAndValue = std::pair<absl::string_view, absl::string_view>;

constexpr char kLastExtent[] = "dst's last extent";
constexpr int64_t kWidestAlignment = 128;

// The sizes that kernels cover in tiles, each with a parameter that gives such a tile.
constexpr std::pair<const char*, const char*> kTiledSizes[] = {
    {"m", "m0"}, {"n", "n0"}, {"k", "k0"}, {"m", "m"},  {"n", "n"},
    {"k", "k"},  {"o", "n0"}, {"o", "n"},  {"c", "k0"}, {kLastExtent, "width"}};

const std::vector<Operator>& Operators() {
  static const std::vector<Operator> operators = KnownOperators();
  return operators;
}

std::vector<KeyAndValue> SettingsIn(absl::string_view line) {
  std::vector<KeyAndValue> settings;
  for (const absl::string_view word : absl::StrSplit(line, ' ')) {
    if (absl::StrContains(word, '='))
      settings.emplace_back(absl::StrSplit(word, absl::MaxSplits('=', 1)));
  }
  return settings;
}

// The bytes to which every row of the tensor is aligned.
int64_t RowAlignment(const TensorInfo& info) {
  int64_t elements = info.offset;
  for (int axis = 0; axis < info.rank(); ++axis) {
    if (info.dim(axis) > 1 && info.stride(axis) > 1)
      elements = std::gcd(elements, info.stride(axis));
  }
  return std::gcd(std::gcd(elements, kWidestAlignment) * SizeOf(info.dtype),
                  std::min<int64_t>(info.base_alignment, kWidestAlignment));
}

class FeatureList {
 public:
  explicit FeatureList(absl::string_view line) {
    features_.reserve(64);
    Add(kOperator, "", line.substr(0, line.find(' ')));
    const absl::StatusOr<Case> c = ParseCase(line, Operators());
    for (const auto& [key, value] : SettingsIn(line)) {
      if (key == "dtype") {
        Add(kType, key, value);
      } else if (!c.ok() && key != "variant") {
        Add(kSetting, key, value);
      }
    }
    if (c.ok()) AddProblem(c->problem);
    const size_t at = line.rfind(" variant=");
    if (at != absl::string_view::npos) {
      if (const auto variant = ParseVariant(line.substr(line.find('=', at) + 1)); variant.ok())
        AddVariant(*variant);
    }
    if (!reads_image_) Add(kLack, "read no image");
  }

  std::vector<Feature> Take() { return std::move(features_); }

 private:
  const Feature* Find(absl::string_view name, Feature::Kind from = kOperator) const {
    const auto found = std::ranges::find_if(
        features_, [&](const Feature& f) { return f.kind >= from && f.name == name; });
    return found == features_.end() ? nullptr : &*found;
  }

  void Add(Feature::Kind kind, absl::string_view name, absl::string_view text = "") {
    Feature& added = features_.emplace_back(Feature{kind, std::string(name), std::string(text)});
    if (int64_t number = 0; absl::SimpleAtoi(text, &number)) added.number = number;
  }

  void AddNumber(Feature::Kind kind, absl::string_view name, int64_t number) {
    features_.push_back({kind, std::string(name), absl::StrCat(number), number});
  }

  // Several tensors may have the same one.
  void AddTrait(absl::string_view phrase, absl::string_view pattern = "") {
    if (Find(phrase) == nullptr) Add(kTrait, phrase, pattern);
  }

  void AddDetail(absl::string_view phrase, absl::string_view pattern = "") {
    if (Find(phrase) == nullptr) Add(kDetail, phrase, pattern);
  }

  void AddImageRead(Storage storage) {
    reads_image_ = true;
    AddTrait("read an image", "*_storage=image*");
    if (IsImage2d(storage)) AddDetail("read a 2D image", "*_storage=image2d*");
  }

  void AddProblem(const Problem& problem) {
    const Operator& op = problem.op();
    for (const FormattedAttribute& attribute : FormatAttributes(op, /*shorten_lists=*/true))
      Add(kSetting, attribute.key, attribute.value);
    for (const Slot& slot : op.signature().slots) {
      const TensorInfo* info = problem.Find(slot.name);
      if (info != nullptr) AddTensor(slot, *info, op.signature().images != Images::kNone);
      if (slot.role != Slot::Role::kOptionalInput) continue;
      if (info != nullptr) {
        Add(kTrait, "have the input " + slot.name, slot.name + "=*");
      } else {
        Add(kLack, "have no input " + slot.name);
      }
    }
    AddNumber(kMeasure, "the alignment of rows in bytes", row_alignment_);
    if (image_width_ > 0) {
      AddNumber(kMeasure, "an image's width in pixels", image_width_);
      AddNumber(kMeasure, "an image's height", image_height_);
    }
    AddDimensions(Dimensions(problem));
    if (const TensorInfo* dst = problem.Find("dst")) {
      AddNumber(kMeasure, "dst's rank", dst->rank());
      AddNumber(kMeasure, "dst's elements", dst->elements());
      if (dst->rank() > 0) AddNumber(kMeasure, kLastExtent, dst->dim(-1));
    }
  }

  // A name that stands for several axes gets their product.
  void AddDimensions(const Dimensions& dimensions) {
    std::map<absl::string_view, int64_t> extents;
    for (size_t i = 0; i < dimensions.names().size(); ++i) {
      int64_t& extent = extents.try_emplace(dimensions.names()[i], 1).first->second;
      extent = SaturatingMultiply(extent, dimensions.extents()[i]);
    }
    for (const auto& [name, extent] : extents) {
      if (!name.empty()) AddNumber(kDimension, name, extent);
    }
  }

  void AddTensor(const Slot& slot, const TensorInfo& info, bool may_be_image) {
    const std::string& name = slot.name;
    const absl::string_view type = NameOf(info.dtype);
    if (Find("dtype") == nullptr || Find("dtype")->text != type)
      Add(kDetail, absl::StrCat("have ", name, " in ", type), absl::StrCat(name, "_dtype=", type));
    AddDetail(absl::StrCat("have a tensor of ", type), absl::StrCat("*dtype=", type));
    if (may_be_image) Add(kSetting, name + "_storage", NameOf(info.storage));
    if (info.storage != Storage::kBuffer) AddImage(slot, info);
    if (info.constant) AddTrait("have a constant input", "*_constant=1");
    if (info.quantization.per_channel()) AddTrait("have per-channel scales", "*_scale=*,*");
    if (info.quantization.zero_point != 0) AddTrait("have a zero point", "*_zero_point=*");
    if (info.elements() == 0) AddTrait("have an empty tensor");
    if (info.offset != 0) {
      AddTrait("have a tensor at an offset", "*_offset=*");
      AddDetail(absl::StrCat("have ", name, " at an offset"), name + "_offset=*");
    }
    if (info.strides != TensorInfo(info.dtype, info.shape).strides) {
      AddTrait("have a strided tensor", "*_strides=*");
      AddDetail("have a strided " + name, name + "_strides=*");
      if (info.stride(-1) != 1) AddDetail("have a tensor whose last axis is not contiguous");
    }
    row_alignment_ = std::min(row_alignment_, RowAlignment(info));
    if (slot.role == Slot::Role::kInput && info.rank() > 0)
      AddNumber(kMeasure, name + "'s last extent", info.dim(-1));
  }

  void AddImage(const Slot& slot, const TensorInfo& info) {
    const absl::string_view storage = NameOf(info.storage);
    AddDetail(absl::StrCat("have a tensor in ", storage), absl::StrCat("*_storage=", storage));
    if (slot.role == Slot::Role::kOutput) {
      AddTrait("write an image", slot.name + "_storage=image*");
    } else {
      AddImageRead(info.storage);
    }
    const bool folded = IsImage2d(info.storage) && info.rank() > 0 && info.elements() > 0;
    const int64_t row = folded ? info.dim(-1) : info.span();
    image_width_ = std::max(image_width_, CeilDiv(row, kPixelLanes));
    image_height_ = std::max(image_height_, folded ? info.elements() / row : 1);
  }

  void AddVariant(const Variant& variant) {
    const std::vector<absl::string_view> parts = absl::StrSplit(variant.family, '.');
    for (const absl::string_view part : std::set(parts.begin(), parts.end())) Add(kFamily, part);
    for (const auto& [key, value] : variant.parameters) {
      AddNumber(kParameter, key, value);
      if (absl::EndsWith(key, "_image") && value != 0) AddImageRead(Storage::kImage2d);
    }
    for (const auto& [name, key] : kTiledSizes) {
      const auto tile = variant.parameters.find(key);
      if (tile == variant.parameters.end() || tile->second < 2) continue;
      const Feature* size = Find(name, kDimension);
      if (size != nullptr && *size->number % tile->second != 0)
        AddTrait(absl::StrCat("leave a remainder of ", name, " by the variant's ", key));
    }
  }

  std::vector<Feature> features_;
  bool reads_image_ = false;
  int64_t row_alignment_ = kWidestAlignment;
  int64_t image_width_ = 0;  // The greatest among the case's images.
  int64_t image_height_ = 0;
};

}  // namespace

std::vector<Feature> FeaturesOf(absl::string_view line) { return FeatureList(line).Take(); }

std::string LayoutOf(absl::string_view line) {
  static const auto defaults = [] {
    std::map<std::string, std::string, std::less<>> layouts;
    for (const Operator& op : Operators()) {
      for (const FormattedAttribute& attribute : FormatAttributes(op, /*shorten_lists=*/false)) {
        if (attribute.key == "layout") layouts[op.name()] = attribute.value;
      }
    }
    return layouts;
  }();
  for (const auto& [key, value] : SettingsIn(line)) {
    if (key == "layout") return std::string(value);
  }
  const auto found = defaults.find(line.substr(0, line.find(' ')));
  return found == defaults.end() ? "" : found->second;
}

std::string StorageOf(absl::string_view line) {
  std::set<absl::string_view> images;
  for (const auto& [key, value] : SettingsIn(line)) {
    if (absl::EndsWith(key, "_storage") && value != "buffer") images.insert(value);
  }
  return images.empty() ? "buffer" : absl::StrJoin(images, "+");
}

}  // namespace tessera::conformance
