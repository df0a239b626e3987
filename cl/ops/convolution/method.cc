#include "cl/ops/convolution/method.h"

namespace tessera::convolution {

Variant Nest(const std::string& method, Variant inner, const Variant::Parameters& own) {
  inner.family.insert(0, method + ".");
  inner.parameters.insert(own.begin(), own.end());
  return inner;
}

Variant Unnest(Variant variant, Variant::Parameters& own) {
  const size_t dot = variant.family.find('.');
  variant.family.erase(0, dot == std::string::npos ? dot : dot + 1);
  for (auto& [name, value] : own) {
    if (const auto given = variant.parameters.extract(name)) value = given.mapped();
  }
  return variant;
}

}  // namespace tessera::convolution
