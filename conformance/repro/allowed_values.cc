#include "conformance/repro/allowed_values.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "absl/functional/function_ref.h"
#include "core/host_tensor.h"

namespace tessera::repro {
namespace {

// Up to here a double holds every integer.
constexpr int64_t kMostExact = int64_t{1} << 53;

// Gives a type's values consecutive ranks, in ascending order. A float's zeros have none, because
// they may be right or wrong whatever their neighbours are.
class Ranks {
 public:
  explicit Ranks(DataType type)
      : is_float_(IsFloat(type)),
        sign_(int64_t{1} << (8 * std::min(SizeOf(type), 4) - 1)),
        one_(type, {1}) {
    if (is_float_) last_ = Of(std::numeric_limits<double>::infinity());
  }

  int64_t first() const { return -1 - last_; }
  int64_t last() const { return last_; }

  int64_t Of(double value) {
    if (!is_float_) return static_cast<int64_t>(value);
    one_.Set(0, value);
    int64_t bits = 0;
    std::memcpy(&bits, one_.bytes().data(), one_.bytes().size());
    const int64_t size = bits & (sign_ - 1);
    return (bits & sign_) != 0 ? -size : std::max<int64_t>(size - 1, 0);
  }

  double ValueAt(int64_t rank) {
    if (!is_float_) return static_cast<double>(rank);
    const int64_t bits = rank < 0 ? sign_ - rank : rank + 1;
    std::memcpy(one_.bytes().data(), &bits, one_.bytes().size());
    return one_.Get(0);
  }

 private:
  bool is_float_;
  int64_t sign_;
  HostTensor one_;
  int64_t last_ = kMostExact;
};

// How many of 0, 1, ... `count` - 1 are accepted, given that those come first. Few usually are.
int64_t CountAccepted(int64_t count, absl::FunctionRef<bool(int64_t)> accepts) {
  int64_t known = 0;
  int64_t probe = 0;
  for (; probe < count && accepts(probe); probe = 8 * probe + 1) known = probe + 1;
  for (int64_t end = std::min(probe, count); known < end;) {
    const int64_t middle = known + (end - known) / 2;
    if (accepts(middle)) {
      known = middle + 1;
    } else {
      end = middle;
    }
  }
  return known;
}

}  // namespace

std::vector<AllowedValues> AllowedValuesOf(DataType type,
                                           const conformance::RunObserver::Output& output) {
  Ranks ranks(type);
  std::vector<AllowedValues> all;
  all.reserve(output.expected.elements.size());
  for (const reference::Element& element : output.expected.elements) {
    const auto accepts = [&](double value) { return output.judge(value, element).share <= 1; };
    const int64_t index = output.indices.empty() ? std::ssize(all) : output.indices[all.size()];
    AllowedValues& allowed =
        all.emplace_back(AllowedValues{.index = index, .exact = element.value});
    if (!IsFloat(type) && std::abs(element.value) >= static_cast<double>(kMostExact)) {
      allowed.low = allowed.high = element.value;
      continue;
    }
    const int64_t start = ranks.Of(std::isnan(element.value) ? 0 : element.value);
    const int64_t above = CountAccepted(ranks.last() - start + 1, [&](int64_t step) {
      return accepts(ranks.ValueAt(start + step));
    });
    const int64_t below = CountAccepted(start - ranks.first(), [&](int64_t step) {
      return accepts(ranks.ValueAt(start - 1 - step));
    });
    if (above + below > 0 || !IsFloat(type)) {
      allowed.low = ranks.ValueAt(start - below);
      allowed.high = ranks.ValueAt(start + above - 1);
    }
    if (!IsFloat(type)) continue;
    if (accepts(std::numeric_limits<double>::quiet_NaN())) allowed.also |= AllowedValues::kNan;
    if (accepts(0.0)) allowed.also |= AllowedValues::kZero;
    if (accepts(-0.0)) allowed.also |= AllowedValues::kMinusZero;
    const conformance::ElementError error = output.judge(ranks.ValueAt(start), element);
    allowed.rms_unit = error.rms_unit;
    allowed.rms_slack = static_cast<float>(error.rms_slack);
  }
  return all;
}

}  // namespace tessera::repro
