// Usage errors for a command line that CLI11 has parsed, in words that say what to type instead.
// CLI11 is slow to compile, so only flags.cc includes this.

#ifndef TESSERA_TOOLS_COMMANDS_FLAGS_USAGE_ERRORS_H_
#define TESSERA_TOOLS_COMMANDS_FLAGS_USAGE_ERRORS_H_

#include <algorithm>
#include <string>
#include <vector>

#include "CLI/App.hpp"
#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "core/status.h"
#include "core/text.h"

namespace tessera {

inline std::vector<const CLI::App*> ListedSubcommands(const CLI::App& app) {
  return app.get_subcommands([](const CLI::App* sub) { return !sub->get_group().empty(); });
}

// Such as "tessera report merge".
inline std::string FullName(const CLI::App& app) {
  return (app.get_parent() != nullptr ? FullName(*app.get_parent()) + " " : "") + app.get_name();
}

// Adds the names of those under `app` that take the flag.
inline void FindOwners(const CLI::App& app, const std::string& flag,
                       std::vector<std::string>& owners) {
  if (app.get_option_no_throw(flag) != nullptr) owners.push_back(app.get_name());
  for (const CLI::App* sub : ListedSubcommands(app)) FindOwners(*sub, flag, owners);
}

inline absl::Status UnknownFlag(const CLI::App& root, const CLI::App& app,
                                const std::string& flag) {
  std::vector<std::string> names;
  FindOwners(root, flag, names);
  if (!names.empty()) {
    return InvalidArgument(flag, " is no flag of '", FullName(app), "'; it may follow ",
                           absl::StrJoin(names, ", "));
  }
  for (const CLI::Option* option : app.get_options()) {
    for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
  }
  return UnknownName("flag", flag, names);
}

// The first argument that nothing took. It is the likely cause of any other error.
inline absl::Status CheckNoLeftovers(const CLI::App& root, const CLI::App& app) {
  for (const std::string& word : app.remaining()) {
    if (word == "--") continue;
    if (word.starts_with('-')) return UnknownFlag(root, app, word.substr(0, word.find('=')));
    std::vector<std::string> names;
    for (const CLI::App* sub : ListedSubcommands(app)) names.push_back(sub->get_name());
    if (!names.empty() && app.get_option_no_throw("--" + word) != nullptr)
      return InvalidArgument("unknown subcommand ", Quote(word), "; did you mean '--", word, "'?");
    if (!names.empty()) return UnknownName("subcommand", word, names);
    return InvalidArgument(Quote(word), " is one argument too many for '", FullName(app), "'");
  }
  for (const CLI::App* sub : app.get_subcommands())
    TESSERA_RETURN_IF_ERROR(CheckNoLeftovers(root, *sub));
  return absl::OkStatus();
}

// A flag under a heading such as "For cases or a model" is refused with any other subject.
inline absl::Status CheckFlagsSuit(const CLI::App& app, const std::string& subject) {
  for (const CLI::Option* option : app.get_options()) {
    const std::string& heading = option->get_group();
    if (option->count() > 0 && heading.starts_with("For ") && !absl::StrContains(heading, subject))
      return InvalidArgument(option->get_name(), " is f", heading.substr(1), ", not for ", subject);
  }
  return absl::OkStatus();
}

}  // namespace tessera

#endif  // TESSERA_TOOLS_COMMANDS_FLAGS_USAGE_ERRORS_H_
