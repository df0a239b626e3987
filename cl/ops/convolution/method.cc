#include "cl/ops/convolution/method.h"

namespace tessera::convolution {

Variant Nest(const std::string& method, Variant inner, const Variant::Parameters& own) {
  inner.family.insert(0, method + ".");
  inner.parameters.insert(own.begin(), own.end());
  return inner;
}

std::vector<Variant> NestAll(const std::string& method, std::vector<Variant> listed,
                             const Variant::Parameters& own) {
  if (listed.size() > 1) listed.erase(listed.begin());
  for (Variant& variant : listed) variant = Nest(method, variant, own);
  return listed;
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
