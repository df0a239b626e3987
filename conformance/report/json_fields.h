// Reading the fields of a JSON object that anybody may have written.

#ifndef TESSERA_CONFORMANCE_REPORT_JSON_FIELDS_H_
#define TESSERA_CONFORMANCE_REPORT_JSON_FIELDS_H_

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "core/status.h"
#include "nlohmann/json.hpp"

namespace tessera::conformance {

using Json = nlohmann::ordered_json;

// A field that is missing or wrong reads as empty or zero. status() names the first that was wrong.
class JsonFields {
 public:
  // So that sums of counts cannot overflow, and a page's script holds them exactly.
  static constexpr uint64_t kLargestCount = uint64_t{1} << 48;

  JsonFields(const Json& object, std::initializer_list<const char*> required) : object_(object) {
    if (!object.is_object())
      status_ = InvalidArgument("expected an object, not ", object.type_name());
    for (const char* key : required) {
      if (!object.contains(key)) status_.Update(InvalidArgument("\"", key, "\" is missing"));
    }
  }

  const absl::Status& status() const { return status_; }

  std::string Text(const char* key) {
    const Json* value = Find(key, &Json::is_string, "text");
    return value == nullptr ? "" : value->get<std::string>();
  }

  std::vector<std::string> Texts(const char* key) {
    std::vector<std::string> texts;
    for (const Json& value : List(key)) {
      if (!value.is_string()) {
        Refuse(key, "a list of texts");
        return {};
      }
      texts.push_back(value.get<std::string>());
    }
    return texts;
  }

  uint64_t Unsigned(const char* key) {
    const Json* value = Find(key, &Json::is_number_unsigned, "a whole number that is not negative");
    return value == nullptr ? 0 : value->get<uint64_t>();
  }

  int64_t Count(const char* key) {
    const uint64_t count = Unsigned(key);
    if (count <= kLargestCount) return static_cast<int64_t>(count);
    Refuse(key, "smaller");
    return 0;
  }

  std::vector<int64_t> Counts(const char* key) {
    std::vector<int64_t> counts;
    for (const Json& value : List(key)) {
      if (!value.is_number_unsigned() || value.get<uint64_t>() > kLargestCount) {
        Refuse(key, "a list of counts");
        return {};
      }
      counts.push_back(value.get<int64_t>());
    }
    return counts;
  }

  // JSON has no infinity, and null stands for it.
  double Number(const char* key) {
    if (object_.contains(key) && object_.at(key).is_null())
      return std::numeric_limits<double>::infinity();
    const Json* value = Find(key, &Json::is_number, "a number");
    return value == nullptr ? 0 : value->get<double>();
  }

  const Json& List(const char* key) {
    const Json* value = Find(key, &Json::is_array, "a list");
    return value == nullptr ? nothing_ : *value;
  }

 private:
  const Json* Find(const char* key, bool (Json::*is_right)() const noexcept,
                   absl::string_view expected) {
    const auto found = object_.find(key);
    if (found == object_.end()) return nullptr;
    if (((*found).*is_right)()) return &*found;
    Refuse(key, expected);
    return nullptr;
  }

  void Refuse(const char* key, absl::string_view expected) {
    status_.Update(InvalidArgument("\"", key, "\" must be ", expected));
  }

  const Json& object_;
  const Json nothing_;
  absl::Status status_;
};

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_REPORT_JSON_FIELDS_H_
