#include "cl/targets/mali/dot_product.h"

#include <algorithm>
#include <string>
#include <vector>

#include "cl/targets/built_in.h"
#include "cl/writer/ir.h"

namespace tessera {
namespace {

constexpr char kArmDot[] = "cl_arm_integer_dot_product_int8";

}  // namespace

bool HasArmDot(const DeviceInfo& device) { return device.HasExtension(kArmDot); }

writer::Tile ArmDot(writer::KernelWriter& w, const writer::Tile& a, const writer::Tile& b,
                    DataType type) {
  std::vector<std::string>& extensions = w.function().extensions;
  if (std::ranges::count(extensions, kArmDot) == 0) extensions.emplace_back(kArmDot);
  return writer::CallBuiltIn("arm_dot", IsSigned(type) ? DataType::kS32 : DataType::kU32,
                             {Reinterpret(a, type), Reinterpret(b, type)});
}

}  // namespace tessera
