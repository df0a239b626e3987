// Fields that ONNX added after version 1.12, whose schema the build may use. Only the reader may
// include this.

#ifndef TESSERA_GRAPH_ONNX_NEWER_FIELDS_H_
#define TESSERA_GRAPH_ONNX_NEWER_FIELDS_H_

#include <string>
#include <vector>

#include "google/protobuf/message_lite.h"

namespace tessera::graph::onnx {

inline constexpr int kNodeOverloadField = 8;
inline constexpr int kFunctionDefaultsField = 11;  // attribute_proto
inline constexpr int kFunctionOverloadField = 13;

// The bytes of each string or message with this field number, whether or not the schema has it.
std::vector<std::string> NewerField(const google::protobuf::MessageLite& message, int number);

}  // namespace tessera::graph::onnx

#endif  // TESSERA_GRAPH_ONNX_NEWER_FIELDS_H_
