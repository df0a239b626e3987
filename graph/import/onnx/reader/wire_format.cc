#include "graph/import/onnx/reader/wire_format.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <type_traits>

#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/wire_format_lite.h"

namespace tessera::graph::onnx {
namespace {

using ::google::protobuf::internal::WireFormatLite;
using ::google::protobuf::io::CodedInputStream;
using ::onnx::AttributeProto;
using ::onnx::FunctionProto;
using ::onnx::GraphProto;
using ::onnx::ModelProto;
using ::onnx::NodeProto;
using ::onnx::TensorProto;
using Bytes = std::span<const std::byte>;

constexpr size_t kLongestStream = std::numeric_limits<int>::max();

CodedInputStream StreamOver(Bytes bytes) {
  return CodedInputStream(reinterpret_cast<const uint8_t*>(bytes.data()),
                          static_cast<int>(std::min(bytes.size(), kLongestStream)));
}

struct WireField {
  int number = 0;
  Bytes whole;     // From its tag on.
  Bytes contents;  // Empty unless it is length-delimited.

  bool large() const { return std::ssize(contents) >= kLeastBorrowedBytes; }
};

// Takes the first field off `bytes`, or gives nothing if they are malformed.
std::optional<WireField> TakeField(Bytes& bytes) {
  CodedInputStream stream = StreamOver(bytes);
  const uint32_t tag = stream.ReadTag();
  uint64_t length = 0;
  const bool delimited =
      WireFormatLite::GetTagWireType(tag) == WireFormatLite::WIRETYPE_LENGTH_DELIMITED;
  if (!(delimited ? stream.ReadVarint64(&length) : WireFormatLite::SkipField(&stream, tag)))
    return std::nullopt;
  const size_t header = stream.CurrentPosition();
  if (length > bytes.size() - header) return std::nullopt;
  const WireField field = {WireFormatLite::GetTagFieldNumber(tag), bytes.first(header + length),
                           bytes.subspan(header, length)};
  bytes = bytes.subspan(field.whole.size());
  return field;
}

bool MergeInto(google::protobuf::MessageLite& message, Bytes bytes) {
  if (bytes.empty()) return true;
  CodedInputStream stream = StreamOver(bytes);
  stream.SetRecursionLimit(kDeepestMessage);
  return bytes.size() < kLongestStream && message.MergeFromCodedStream(&stream) &&
         stream.ConsumedEntireMessage();
}

bool HoldsPayload(const WireField& field) {
  return field.number == TensorProto::kRawDataFieldNumber ||
         field.number == TensorProto::kFloatDataFieldNumber ||
         field.number == TensorProto::kDoubleDataFieldNumber;
}

// Descends into the large fields that can lead to a tensor, and leaves all else to protobuf.
class PayloadFinder {
 public:
  explicit PayloadFinder(Payloads& payloads) : payloads_(payloads) {}

  template <typename Message>
  bool Parse(Bytes bytes, Message& message, int depth) {
    if (depth > kDeepestMessage) return false;
    const std::byte* pending = bytes.data();
    while (!bytes.empty()) {
      const std::optional<WireField> field = TakeField(bytes);
      if (!field) return false;
      if (!field->large()) continue;
      if (!MergeInto(message, {pending, field->whole.data()}) ||
          !ParseLarge(*field, message, depth + 1))
        return false;
      pending = bytes.data();
    }
    return MergeInto(message, {pending, bytes.data()});
  }

  bool Parse(Bytes bytes, TensorProto& tensor, int /*depth*/) {
    WireField payload;
    int pieces = 0;
    for (Bytes rest = bytes; !rest.empty();) {
      const std::optional<WireField> field = TakeField(rest);
      if (!field) return false;
      if (!HoldsPayload(*field)) continue;
      payload = *field;
      ++pieces;
    }
    // Protobuf joins or overrides data that comes in pieces.
    if (pieces != 1 || !payload.large()) return MergeInto(tensor, bytes);
    return payloads_.emplace(&tensor, Payload{payload.number, payload.contents}).second &&
           MergeInto(tensor, {bytes.data(), payload.whole.data()}) &&
           MergeInto(tensor, {std::to_address(payload.whole.end()), std::to_address(bytes.end())});
  }

 private:
  template <typename Message>
  bool ParseLarge(const WireField& field, Message& message, int depth) {
    const auto into = [&](auto* child) { return Parse(field.contents, *child, depth); };
    const int number = field.number;
    if constexpr (std::is_same_v<Message, ModelProto>) {
      if (number == Message::kGraphFieldNumber) return into(message.mutable_graph());
      if (number == Message::kFunctionsFieldNumber) return into(message.add_functions());
      if (number == Message::kTrainingInfoFieldNumber) return true;  // Nothing reads it.
    } else if constexpr (std::is_same_v<Message, GraphProto>) {
      if (number == Message::kNodeFieldNumber) return into(message.add_node());
      if (number == Message::kInitializerFieldNumber) return into(message.add_initializer());
    } else if constexpr (std::is_same_v<Message, FunctionProto>) {
      if (number == Message::kNodeFieldNumber) return into(message.add_node());
      if (number == Message::kAttributeProtoFieldNumber) return into(message.add_attribute_proto());
    } else if constexpr (std::is_same_v<Message, NodeProto>) {
      if (number == Message::kAttributeFieldNumber) return into(message.add_attribute());
    } else {
      if (number == AttributeProto::kTFieldNumber) return into(message.mutable_t());
      if (number == AttributeProto::kGFieldNumber) return into(message.mutable_g());
    }
    return MergeInto(message, field.whole);
  }

  Payloads& payloads_;
};

// Whether `holds` for the contents of any field of this number.
template <typename Predicate>
bool AnyField(Bytes message, int number, const Predicate& holds) {
  while (!message.empty()) {
    const std::optional<WireField> field = TakeField(message);
    if (!field) break;
    if (field->number == number && holds(field->contents)) return true;
  }
  return false;
}

// `owner` is a graph or a function, and `nodes` the number of its field for them.
bool NestsDeeperThan(int levels, Bytes owner, int nodes) {
  return levels < 0 ||
         AnyField(
             owner, nodes,
             [&](Bytes node) {
               return AnyField(node, NodeProto::kAttributeFieldNumber, [&](Bytes attribute) {
                 return AnyField(attribute, AttributeProto::kGFieldNumber, [&](Bytes graph) {
                   return NestsDeeperThan(levels - 1, graph, GraphProto::kNodeFieldNumber);
                 });
               });
             });
}

}  // namespace

bool SubgraphsNestTooDeep(std::span<const std::byte> model) {
  const auto within = [&](int owners, int nodes) {
    return AnyField(model, owners,
                    [&](Bytes owner) { return NestsDeeperThan(kMaxSubgraphDepth, owner, nodes); });
  };
  return within(ModelProto::kGraphFieldNumber, GraphProto::kNodeFieldNumber) ||
         within(ModelProto::kFunctionsFieldNumber, FunctionProto::kNodeFieldNumber);
}

bool ParseAroundPayloads(std::span<const std::byte> bytes, ::onnx::ModelProto& model,
                         Payloads& payloads) {
  return PayloadFinder(payloads).Parse(bytes, model, 0);
}

}  // namespace tessera::graph::onnx
