#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "conformance/suites/families.h"

namespace tessera::conformance {

using absl::StrCat;

// A program depends on a pass's radix, on whether it is the first, and on the tensors' types.
void AddCases(const Fft1d& /*op*/, SuiteBuilder& suite) {
  for (const int inverse : {0, 1}) {
    const std::string start = StrCat("fft1d inverse=", inverse);
    // Every radix after a first pass of 8, up to five passes deep.
    for (const int64_t length : {8, 24, 40, 56, 72, 168, 840, 2520}) {
      suite.Add(StrCat(start, " dtype=f32 src=3x", length, "x2"));
      suite.Add(StrCat(start, " dtype=f32 src=2x", length, "x5x2 axis=1"));
    }
    suite.Add(StrCat(start, " dtype=f32 src=3x64x2"));
    suite.Add(StrCat(start, " dtype=f16 src=5x10x3x1 axis=-2"), {Placement::kScattered});
    if (!suite.full()) continue;
    for (const int64_t length : {1, 2, 3, 4, 5, 6, 7, 9, 16, 25, 32, 49, 128, 343, 4096, 44100}) {
      suite.Add(StrCat(start, " dtype=f32 src=17x", length, "x2"), {Placement::kUnaligned});
      suite.Add(StrCat(start, " dtype=f16 src=", length, "x19x2 axis=0 real_output=1"));
    }
    suite.Add(StrCat(start, " dtype=f32 src=1048576x1"));
  }
  suite.Add("fft1d dtype=f32 src=0x8x2");
  suite.Add("fft1d dtype=f32 src=4x0x2");
}

void AddCases(const Fft2d& /*op*/, SuiteBuilder& suite) {
  for (const int inverse : {0, 1}) {
    const std::string start = StrCat("fft2d inverse=", inverse);
    suite.Add(StrCat(start, " dtype=f32 src=3x24x40x2"));
    suite.Add(StrCat(start, " dtype=f32 src=2x8x3x56x2 axes=3,1"));
    suite.Add(StrCat(start, " dtype=f16 src=2x7x4x2 real_output=1"), {Placement::kUnaligned});
    if (!suite.full()) continue;
    for (const char* shape : {"40x1x1", "9x1x30", "3x14x1", "2x15x49", "1x256x256"}) {
      suite.Add(StrCat(start, " dtype=f32 src=", shape, "x1"), {Placement::kScattered});
      suite.Add(StrCat(start, " dtype=f16 src=", shape, "x2 axes=-1,-2"));
    }
  }
  suite.Add("fft2d dtype=f16 src=0x4x4x2");
}

void AddFftConv2dCases(SuiteBuilder& suite) {
  const auto add = [&](const std::string& words, Placement placement = Placement::kDense) {
    suite.Add(StrCat("conv2d ", words, " variant=fft"), {placement});
  };
  // All of these take transforms of 8 x 8, for one tile or for many, in odd and even numbers.
  for (const char* size : {"4x7", "6x12", "7x13", "23x31"}) {
    for (const char* filter :
         {"weights=10x3x3x6 pad=1", "weights=10x2x3x6 dilation=2,1 pad=3,0,1,2"}) {
      add(StrCat("dtype=f32 src=2x", size, "x6 ", filter,
                 " weights_constant=1 bias=10 activation=relu"));
    }
    add(StrCat("dtype=f16 layout=nchw src=2x6x", size, " weights=10x3x3x3 groups=2 pad=0,1,2,1"),
        Placement::kUnaligned);
  }
  if (!suite.full()) return;
  for (const char* words : {
           "dtype=f32 src=2x40x56x64 weights=48x9x9x64 pad=4 weights_constant=1",
           "dtype=f16 src=1x33x35x5 weights=7x11x5x5 pad=5,2,4,0 bias=7 activation=gelu",
           "dtype=f32 layout=nchw src=3x4x1x700 weights=5x4x1x129 pad=0,64,0,64",
           "dtype=f32 src=2x5x6x8 weights=12x1x1x8",
           "dtype=f32 src=3x4x5x8 weights=12x4x5x8",
           "dtype=f32 src=1x6x7x8 weights=12x2x2x8 pad=3 bias=12",
           "dtype=f16 src=1x9x9x8 weights=12x3x3x8 src_storage=image2d weights_storage=image2d",
       }) {
    add(words);
  }
}

}  // namespace tessera::conformance
