#include "tools/io/operators_page.h"

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cl/ops/registry.h"
#include "core/ops/case_line.h"
#include "tools/io/operator_text.h"

namespace tessera {
namespace {

using absl::StrCat;

constexpr char kIntroduction[] = R"(# Operators

`tessera ops --markdown` generates this page from the operators' signatures. Do not edit it.

Each section is a family: a header in `tessera/ops`, and a choice of [the build](../guide/building.md#choosing-operators).
The headers in [core/ops](../../core/ops) define the operators exactly. [cases.md](cases.md) explains case lines
and images; [products.md](products.md), [transforms.md](transforms.md), [elementwise.md](elementwise.md) and
[catalogue.md](catalogue.md) explain the families.

Optional inputs are in brackets, and some outputs exist only if an attribute asks for them. Attributes show
their defaults, and then any other choices. The first type is the default.)";

std::string Stem(const Slot& slot) {
  return slot.name.substr(0, slot.name.find_last_not_of("0123456789") + 1);
}

// Numbered slots collapse into their first and last.
std::string SlotsText(const Operator& op, bool outputs) {
  std::vector<std::string> parts;
  const std::vector<Slot>& slots = op.signature().slots;
  for (auto first = slots.begin(), end = first; first != slots.end(); first = end) {
    end = std::find_if(first, slots.end(),
                       [&](const Slot& slot) { return Stem(slot) != Stem(*first); });
    if ((first->role == Slot::Role::kOutput) != outputs) continue;
    std::string text = StrCat("`", first->name, "`");
    if (end - first > 1) absl::StrAppend(&text, " to `", (end - 1)->name, "`");
    parts.push_back(first->role == Slot::Role::kOptionalInput ? StrCat("[", text, "]") : text);
  }
  return absl::StrJoin(parts, ", ");
}

std::string AttributesText(const Operator& op) {
  std::vector<std::string> parts;
  for (auto& [key, value, choices] : FormatAttributes(op, /*shorten_lists=*/false)) {
    std::erase(choices, value);
    parts.push_back(StrCat("`", key, value.empty() ? "" : "=", value, "`"));
    if (!choices.empty()) absl::StrAppend(&parts.back(), " (", absl::StrJoin(choices, ", "), ")");
  }
  return absl::StrJoin(parts, ", ");
}

std::string StorageText(Images images) {
  if (images == Images::kNone) return "Buffers";
  return images == Images::kAll ? "Buffers, images" : "Buffers, image inputs";
}

void AddRow(const std::vector<std::string>& cells, std::string& page) {
  page += "\n|";
  for (const std::string& cell : cells)
    absl::StrAppend(&page, " ", cell.empty() ? "-" : cell, " |");
}

void AddHeader(const std::vector<std::string>& cells, std::string& page) {
  page += "\n";
  AddRow(cells, page);
  AddRow(std::vector<std::string>(cells.size(), "---"), page);
}

void AddFamily(std::span<const Operator> family, std::string& page) {
  absl::StrAppend(&page, "\n\n## ", FamilyOf(family.front()));
  AddHeader({"Operator", "Summary", "Inputs", "Outputs", "Attributes"}, page);
  for (const Operator& op : family) {
    AddRow({StrCat("`", op.name(), "`"), op.signature().summary, SlotsText(op, /*outputs=*/false),
            SlotsText(op, /*outputs=*/true), AttributesText(op)},
           page);
  }
  AddHeader(
      {"Operator", "Types", "Layouts", "Storage", "Error bound", "Arm Compute Library", "ONNX"},
      page);
  for (const Operator& op : family) {
    const Signature& signature = op.signature();
    AddRow({StrCat("`", op.name(), "`"), absl::StrJoin(TypeNames(op), ", "),
            absl::StrJoin(LayoutNames(op), ", "), StorageText(signature.images), signature.accuracy,
            signature.compute_library, signature.onnx},
           page);
  }
}

}  // namespace

std::string OperatorsPage() {
  std::string page = kIntroduction;
  std::vector<Operator> all = KnownOperators();
  std::erase_if(all, [](const Operator& op) { return FamilyOf(op).empty(); });  // A user's.
  for (auto first = all.begin(), end = first; first != all.end(); first = end) {
    end = std::find_if(first, all.end(),
                       [&](const Operator& op) { return FamilyOf(op) != FamilyOf(*first); });
    AddFamily({first, end}, page);
  }
  return page;
}

}  // namespace tessera
