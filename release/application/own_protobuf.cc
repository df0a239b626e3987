// Reads a model of one Relu twice: with the application's own protobuf and messages, and with
// Tessera.

#include <google/protobuf/descriptor.h>

#include <fstream>
#include <iostream>

#include "core/status.h"
#include "tessera/model.h"
#include "third_party/onnx.pb.h"

absl::Status ReadTwice(const char* path) {
  // Only the full runtime has descriptors.
  if (!google::protobuf::DescriptorPool::generated_pool()->FindMessageTypeByName("onnx.ModelProto"))
    return absl::NotFoundError("the application's messages are missing");
  onnx::ModelProto own;
  std::ifstream file(path, std::ios::binary);
  if (!own.ParseFromIstream(&file)) return absl::DataLossError("the application cannot parse it");

  tessera::HostTensor x(tessera::DataType::kF32, {3, 4, 5});
  x.Set(0, -1);
  x.Set(1, 2.5);
  TESSERA_ASSIGN_OR_RETURN(const auto context, tessera::Context::Create());
  TESSERA_ASSIGN_OR_RETURN(auto model, tessera::graph::Model::Load(context, path));
  TESSERA_ASSIGN_OR_RETURN(const tessera::HostTensors outputs, model.Run({{"x", x}}));

  const tessera::HostTensor& y = outputs.at("y");
  std::cout << own.producer_name() << ' ' << y.Get(0) << ' ' << y.Get(1) << '\n';
  return absl::OkStatus();
}

int main(int argc, char** argv) { return argc == 2 ? ExitCode(ReadTwice(argv[1])) : 2; }
