// Exhaustive fault injection: runs some work again and again, and makes each of its OpenCL calls
// fail in turn.

#ifndef TESSERA_CONFORMANCE_FAULTS_FAULT_INJECTION_H_
#define TESSERA_CONFORMANCE_FAULTS_FAULT_INJECTION_H_

#include <execinfo.h>

#include <functional>
#include <iostream>
#include <limits>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "cl/runtime/testing.h"
#include "conformance/faults/opencl_shim.h"

namespace tessera {

// The work under test. It checks its own results, unless it returns an error.
using Attempt = std::function<absl::Status()>;

struct InjectionOptions {
  // How many of the calls that come through one stack of callers are made to fail.
  int visits = std::numeric_limits<int>::max();
  // Every later call fails too, as when a device is lost.
  bool lasting = false;
};

struct FailedCalls {
  std::set<std::string> reported;   // Their failure came back as a Status.
  std::set<std::string> tolerated;  // The attempt succeeded all the same.
};

// Chooses a call that has not failed yet. It goes by the call's stack, since threads and timings
// change the calls' order.
class FaultChooser {
 public:
  explicit FaultChooser(const InjectionOptions& options) : options_(options) {}

  // `call` stays empty if none was left.
  absl::Status RunWithNextFault(const Attempt& attempt, std::string& call) {
    std::map<Stack, int> visits;
    shim::SetFailurePolicy([&](const char* name) {
      if (!call.empty()) return options_.lasting;
      Stack stack(kDepth);
      stack.resize(backtrace(stack.data(), kDepth));
      int& failed = failed_[stack];
      if (visits[stack]++ < failed || failed == options_.visits) return false;
      ++failed;
      call = name;
      return true;
    });
    absl::Status status = attempt();
    shim::SetFailurePolicy(nullptr);
    return status;
  }

 private:
  using Stack = std::vector<void*>;
  static constexpr int kDepth = 64;

  InjectionOptions options_;
  std::map<Stack, int> failed_;
};

// For each fault: prepares an attempt, runs it with the fault, and runs it again without. The first
// run must name the error or succeed, the second must succeed, and no reference may be left.
inline FailedCalls InjectEachFault(const std::function<Attempt()>& prepare,
                                   const InjectionOptions& options = {}) {
  Must(prepare()());  // Fills the caches that outlive an attempt.
  const int64_t references = shim::LiveReferences();
  FaultChooser chooser(options);
  FailedCalls calls;
  for (int faults = 0; !testing::Test::HasFailure(); ++faults) {
    std::string call;
    {
      const Attempt attempt = prepare();
      const absl::Status status = chooser.RunWithNextFault(attempt, call);
      if (call.empty()) {
        Must(status);
        std::cout << faults << " calls were made to fail\n";
        break;
      }
      SCOPED_TRACE(call);
      (status.ok() ? calls.tolerated : calls.reported).insert(call);
      if (!status.ok()) {
        EXPECT_THAT(status.ToString(), testing::HasSubstr("CL_OUT_OF_RESOURCES"));
      }
      EXPECT_EQ(attempt(), absl::OkStatus()) << "on trying again";
    }
    EXPECT_EQ(shim::LiveReferences(), references) << "after a failure of " << call;
  }
  return calls;
}

}  // namespace tessera

#endif  // TESSERA_CONFORMANCE_FAULTS_FAULT_INJECTION_H_
