#include "conformance/mutation/ir_capture.h"

#include <utility>

namespace tessera::mutation {
namespace {

thread_local std::vector<ir::Function>* captured = nullptr;

}  // namespace

// The two names that the linker's --wrap gives to ir::RemoveUnused.
void RealRemoveUnused(ir::Function& function) asm(
    "__real__ZN7tessera2ir12RemoveUnusedERNS0_8FunctionE");
void WrapRemoveUnused(ir::Function& function) asm(
    "__wrap__ZN7tessera2ir12RemoveUnusedERNS0_8FunctionE");

void WrapRemoveUnused(ir::Function& function) {
  RealRemoveUnused(function);
  if (captured != nullptr) captured->push_back(function);
}

std::vector<ir::Function> CaptureKernels(absl::FunctionRef<void()> write) {
  std::vector<ir::Function> functions;
  std::vector<ir::Function>* outer = std::exchange(captured, &functions);
  write();
  captured = outer;
  return functions;
}

}  // namespace tessera::mutation
