// A Method is a convolution algorithm, such as direct, implicit GEMM, Winograd or FFT.
//
// The family of a method's variant is its name, or "NAME.FAMILY" where it runs a contraction of
// that family. The name alone, with no parameters, stands for the method's best variant.

#ifndef TESSERA_CL_OPS_CONVOLUTION_METHOD_H_
#define TESSERA_CL_OPS_CONVOLUTION_METHOD_H_

#include <functional>
#include <string>
#include <vector>

#include "cl/ops/convolution/description.h"

namespace tessera::convolution {

// The functions may assume that dst is not empty.
struct Method {
  std::string name;
  // Why the method does not apply, or else its best variant for the device's target.
  std::function<absl::StatusOr<Choice>(const Convolution&, const DeviceInfo&)> choose;
  // Those worth timing, the most promising first. Called only if `choose` succeeds. Unless the
  // convolution allows fast_methods, it leaves out those that cost noticeable accuracy.
  std::function<std::vector<Variant>(const Convolution&, const DeviceInfo&)> variants;
  // As Implementation::write. Called only if `choose` succeeds.
  std::function<absl::StatusOr<Recipe>(const Convolution&, const DeviceInfo&, const Variant&)>
      write;
};

// A method's variant, from the contraction's and the method's own parameters.
Variant Nest(const std::string& method, Variant inner, const Variant::Parameters& own = {});

// A contraction's listed variants, nested. Its simplest is left out, as the direct method has one.
std::vector<Variant> NestAll(const std::string& method, std::vector<Variant> listed,
                             const Variant::Parameters& own = {});

// The reverse of Nest. `own` names the method's parameters with their defaults, and gets their
// values.
Variant Unnest(Variant variant, Variant::Parameters& own);

}  // namespace tessera::convolution

#endif  // TESSERA_CL_OPS_CONVOLUTION_METHOD_H_
