// The value of --shard.

#ifndef TESSERA_TOOLS_SHARD_H_
#define TESSERA_TOOLS_SHARD_H_

#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "core/status.h"

namespace tessera {

struct Shard {
  int index = 0;
  int count = 0;
};

inline absl::StatusOr<Shard> ParseShard(const std::string& text) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(text, absl::MaxSplits('/', 1));
  Shard shard;
  if (!absl::SimpleAtoi(parts.first, &shard.index) ||
      !absl::SimpleAtoi(parts.second, &shard.count) || shard.index < 0 ||
      shard.index >= shard.count) {
    return InvalidArgument("--shard is '", text, "', but must be I/N, with I from 0 to N - 1");
  }
  return shard;
}

}  // namespace tessera

#endif  // TESSERA_TOOLS_SHARD_H_
