// The forms in which a subcommand declares its flags.

#ifndef TESSERA_TOOLS_COMMANDS_FLAGS_ADD_FLAG_H_
#define TESSERA_TOOLS_COMMANDS_FLAGS_ADD_FLAG_H_

#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "CLI/App.hpp"
#include "absl/status/statusor.h"
#include "tools/commands/flags/flags.h"

namespace tessera {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr int kMostRepeats = 100000;

// Sets `selected` to `run` if parsing finds this subcommand.
inline CLI::App& AddSubcommand(CLI::App& parent, const char* name, const char* summary,
                               const char* examples, const Command& run, Command& selected) {
  return *parent.add_subcommand(name, summary)->footer(examples)->callback([&selected, run] {
    selected = run;
  });
}

// Sets the --help heading of the flags that are added next. CheckFlagsSuit reads it too.
inline void Heading(CLI::App& app, const char* heading) { app.option_defaults()->group(heading); }

inline CLI::Option* AddText(CLI::App& app, const char* name, const char* type, std::string& value,
                            const char* help) {
  return app.add_option(name, value, help)->option_text(type);
}

// One value each time, so that a case can follow the flag.
inline CLI::Option* AddRepeated(CLI::App& app, const char* name, const char* type,
                                std::vector<std::string>& values, const char* help) {
  return app.add_option(name, values, help)->allow_extra_args(false)->option_text(type);
}

template <typename T>
T ValueOrThrow(const char* flag, absl::StatusOr<T> value) {
  if (!value.ok()) throw CLI::ValidationError(flag, std::string(value.status().message()));
  return *std::move(value);
}

template <typename T, typename Parser>
CLI::Option* AddParsed(CLI::App& app, const char* name, const char* type, T& value, Parser parse,
                       const char* help) {
  const auto set = [name, &value, parse = std::move(parse)](const std::string& text) {
    value = ValueOrThrow(name, parse(text));
  };
  return app.add_option_function<std::string>(name, set, help)->option_text(type);
}

}  // namespace tessera

#endif  // TESSERA_TOOLS_COMMANDS_FLAGS_ADD_FLAG_H_
