// The kinds of value that flags take. Each parser maps text to a value, or says what it must be.

#ifndef TESSERA_TOOLS_COMMANDS_FLAGS_FLAG_VALUES_H_
#define TESSERA_TOOLS_COMMANDS_FLAGS_FLAG_VALUES_H_

#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "core/status.h"
#include "core/text.h"
#include "tools/commands/commands.h"

namespace tessera {

template <typename T>
auto WholeNumber(T least, T most) {
  return [=](const std::string& text) -> absl::StatusOr<T> {
    T value = 0;
    if (absl::SimpleAtoi(text, &value) && value >= least && value <= most) return value;
    return InvalidArgument(Quote(text), " is not a whole number from ", least, " to ", most);
  };
}

inline auto Number(double least, double most) {
  return [=](const std::string& text) -> absl::StatusOr<double> {
    double value = 0;
    if (absl::SimpleAtod(text, &value) && value >= least && value <= most) return value;
    return InvalidArgument(Quote(text), " is not a number from ", least, " to ", most);
  };
}

// In seconds, which is also the unit of a bare number.
inline auto Time(absl::Duration least, absl::Duration most = absl::InfiniteDuration()) {
  return [=](const std::string& text) -> absl::StatusOr<double> {
    absl::Duration time;
    if (!absl::ParseDuration(text, &time) && !absl::ParseDuration(text + "s", &time))
      return InvalidArgument(Quote(text), " is not a time such as 90s, 10m or 1h30m");
    if (time >= least && time <= most) return absl::ToDoubleSeconds(time);
    return InvalidArgument(Quote(text), " is not a time from ", absl::FormatDuration(least), " to ",
                           absl::FormatDuration(most));
  };
}

inline auto OneOf(const char* kind, const std::vector<std::string>& names) {
  return [=](const std::string& text) -> absl::StatusOr<std::string> {
    TESSERA_RETURN_IF_ERROR(FindName(kind, text, names).status());
    return text;
  };
}

inline absl::StatusOr<Shard> ParseShard(const std::string& text) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(text, absl::MaxSplits('/', 1));
  Shard shard;
  if (absl::SimpleAtoi(parts.first, &shard.index) && absl::SimpleAtoi(parts.second, &shard.count) &&
      shard.index >= 0 && shard.index < shard.count) {
    return shard;
  }
  return InvalidArgument(Quote(text), " is not I/N, with I from 0 to N - 1");
}

}  // namespace tessera

#endif  // TESSERA_TOOLS_COMMANDS_FLAGS_FLAG_VALUES_H_
