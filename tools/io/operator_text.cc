#include "tools/io/operator_text.h"

#include <algorithm>

#include "core/ops/case_line.h"

namespace tessera {

std::vector<std::string> TypeNames(const Operator& op) {
  std::vector<std::string> names;
  for (const DataType dtype : op.signature().dtypes) names.emplace_back(NameOf(dtype));
  return names;
}

std::vector<std::string> LayoutNames(const Operator& op) {
  // The spelling depends on the operator's rank, which only its attribute knows.
  const std::vector<FormattedAttribute> attributes = FormatAttributes(op, /*shorten_lists=*/false);
  const auto spelled = std::ranges::find(attributes, "layout", &FormattedAttribute::key);
  std::vector<std::string> names;
  for (const Layout layout : op.signature().layouts) {
    names.push_back(spelled == attributes.end() ? std::string(NameOf(layout))
                                                : spelled->choices[static_cast<size_t>(layout)]);
  }
  return names;
}

}  // namespace tessera
