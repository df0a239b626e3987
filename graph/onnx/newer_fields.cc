#include "graph/onnx/newer_fields.h"

#include <cstdint>

#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/wire_format_lite.h"

namespace tessera::graph::onnx {

std::vector<std::string> NewerField(const google::protobuf::MessageLite& message, int number) {
  using Wire = google::protobuf::internal::WireFormatLite;
  // A message writes its unknown fields again, beside those that it knows.
  const std::string bytes = message.SerializeAsString();
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(bytes.data()),
                                                static_cast<int>(bytes.size()));
  const uint32_t wanted = Wire::MakeTag(number, Wire::WIRETYPE_LENGTH_DELIMITED);
  std::vector<std::string> values;
  while (const uint32_t tag = stream.ReadTag()) {
    const bool sound = tag == wanted ? Wire::ReadBytes(&stream, &values.emplace_back())
                                     : Wire::SkipField(&stream, tag);
    if (!sound) break;
  }
  return values;
}

}  // namespace tessera::graph::onnx
