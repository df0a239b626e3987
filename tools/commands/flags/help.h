// The examples at the end of each --help. A test runs every line that starts with "  tessera".

#ifndef TESSERA_TOOLS_COMMANDS_FLAGS_HELP_H_
#define TESSERA_TOOLS_COMMANDS_FLAGS_HELP_H_

namespace tessera::help {

inline constexpr char kTessera[] = R"(Examples:
  tessera devices                           # What there is to run on
  tessera conform --report report           # Check the device; then open report/index.html
  tessera bench gemm a=512x512 b=512x512    # Time a case
  tessera run model.onnx --input image=cat.npy --output-dir out
  tessera conform --help                    # A subcommand's flags and examples

A case is an operator and KEY=VALUE words, with shapes outermost first.
Exit status: 0 success, 1 a mismatch, 2 bad input or no device.)";

inline constexpr char kDevices[] = R"(Examples:
  tessera devices
  tessera devices --device cpu    # Marks the device that this selects)";

inline constexpr char kOps[] = R"(Examples:
  tessera ops
  tessera ops --markdown    # With each operator's tensors and attributes)";

inline constexpr char kEmit[] = R"(Examples:
  tessera emit gemm dtype=f16 a=64x32 b=32x48
  tessera emit conv2d src=1x28x28x32 weights=32x3x3x32 --target valhall)";

inline constexpr char kExplain[] = R"(Examples:
  tessera explain conv2d dtype=f16 src=1x56x56x64 weights=64x3x3x64 pad=1
  tessera explain gemm a=1024x1024 b=1024x1024 --target adreno)";

inline constexpr char kConform[] = R"(Examples:
  tessera conform --report report                          # The quick tier of every suite
  tessera conform --op gemm --tier full --report full --resume
  tessera conform --random 10m --seed 7                    # Random cases
  tessera conform --graphs 10m --seed 7                    # Random graphs, against the passes
  tessera conform gemm a=65x129 b=129x63 --all-variants    # One case
  tessera conform --workloads layers.csv --dtype f16       # A table of layers
  tessera conform softmax --input src=x.npy                # On your own data
  tessera conform softmax --input x.npy --output y.npy     # Another library's result
  tessera conform gemm m=1..9 n=8 k=5 --kernel gemm.cl     # Your own kernel
  tessera conform model.onnx --input image=cat.npy         # Each step of a model)";

inline constexpr char kBench[] = R"(Examples:
  tessera bench gemm a=512x512 b=512x512 --dtype f32,f16
  tessera bench softmax src=64x1000 --all-variants --no-verify
  tessera bench --workloads layers.csv --json times.json
  tessera bench model.onnx --dim batch=8 --dtype f16

A table's header is one of:
  name,batch,m,n,k
  name,batch,size,in_channels,out_channels,kernel,stride,pad,dilation,groups)";

inline constexpr char kTune[] = R"(Examples:
  tessera tune gemm a=256x256 b=256x256 --effort quick --tuning my.tuning
  tessera tune model.onnx --dim batch=8 --budget 5m --tuning my.tuning
  tessera bench model.onnx --dim batch=8 --tuning my.tuning    # Use what it found
  tessera tune --merge a.tuning b.tuning --tuning all.tuning)";

inline constexpr char kRun[] = R"(Examples:
  tessera run model.onnx --input image=cat.npy --output-dir out
  tessera run model.onnx --input cat.npy --dtype f16 --profile    # A sole input needs no name)";

inline constexpr char kCheck[] = R"(Examples:
  tessera check tests/resnet    # It holds model.onnx and test_data_set_0/
  tessera check tests --dtype f16 --rtol 0.01 --atol 0.01)";

}  // namespace tessera::help

#endif  // TESSERA_TOOLS_COMMANDS_FLAGS_HELP_H_
