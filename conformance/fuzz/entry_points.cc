// What libFuzzer calls. It leaves flags with two dashes to us: --target=NAME.

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <span>
#include <string>

#include "absl/strings/str_cat.h"
#include "conformance/fuzz/mutators.h"
#include "conformance/fuzz/targets.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace tessera::fuzz {
namespace {

struct Fuzzer {
  const char* name;
  Target target;
  std::string (*mutate)(absl::string_view, uint32_t);
};

constexpr std::array<Fuzzer, 5> kFuzzers = {{{"case", CaseLine, MutateText},
                                             {"sweep", SweepFile, MutateText},
                                             {"tuning", TuningFile, MutateText},
                                             {"npy", Npy, MutateText},
                                             {"onnx", OnnxModel, MutateModel}}};

// libFuzzer passes no state to its callbacks.
const Fuzzer* chosen = nullptr;

absl::string_view View(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  for (const char* argument : std::span(*argv, *argc)) {
    for (const Fuzzer& fuzzer : kFuzzers) {
      if (argument == absl::StrCat("--target=", fuzzer.name)) chosen = &fuzzer;
    }
  }
  if (chosen != nullptr) return 0;
  std::cerr << "Give --target=case, sweep, tuning, npy or onnx.\n";
  std::exit(2);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const absl::Status status = chosen->target(View(data, size)).status();
  if (status.ok()) return 0;
  std::cerr << status << '\n';
  std::abort();
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  if (seed % 3 == 0) return LLVMFuzzerMutate(data, size, max_size);
  const std::string mutated = chosen->mutate(View(data, size), seed);
  return mutated.copy(reinterpret_cast<char*>(data), max_size);
}

}  // namespace tessera::fuzz
