#include "conformance/user/kernel_text.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <span>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "cl/runtime/files.h"
#include "core/status.h"
#include "core/text.h"
#include "xxhash.h"

namespace tessera::conformance {
namespace {

using Words = std::span<const std::string>;

constexpr size_t kMostSourceBytes = size_t{4} << 20;
constexpr size_t kMostVariants = 4096;

// Of two types with one name, the first is meant by it.
constexpr std::pair<DataType, absl::string_view> kTypeNames[] = {
    {DataType::kF32, "float"}, {DataType::kF16, "half"},    {DataType::kU8, "uchar"},
    {DataType::kS8, "char"},   {DataType::kU16, "ushort"},  {DataType::kS16, "short"},
    {DataType::kU32, "uint"},  {DataType::kS32, "int"},     {DataType::kU64, "ulong"},
    {DataType::kS64, "long"},  {DataType::kBF16, "ushort"}, {DataType::kBool, "uchar"},
    {DataType::kF64, "double"}};

bool IsNameLetter(char c) { return absl::ascii_isalnum(c) || c == '_'; }
bool IsName(const std::string& token) {
  return IsNameLetter(token[0]) && !absl::ascii_isdigit(token[0]);
}

// Each comment becomes spaces, and keeps its line ends.
std::string WithoutComments(std::string text) {
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"' || text[i] == '\'') {
      const char quote = text[i];
      while (++i < text.size() && text[i] != quote && text[i] != '\n') i += text[i] == '\\' ? 1 : 0;
    } else if (const bool line = text.compare(i, 2, "//") == 0;
               line || text.compare(i, 2, "/*") == 0) {
      const size_t end = std::min(text.find(line ? "\n" : "*/", i + 2), text.size());
      for (const size_t last = std::min(end + (line ? 0 : 2), text.size()); i < last; ++i)
        text[i] = text[i] == '\n' ? '\n' : ' ';
      --i;
    }
  }
  return text;
}

// Of the bracket at the start of `words`. If it is not closed, the size of `words`.
size_t ClosingBracket(Words words) {
  int depth = 0;
  for (size_t i = 0; i < words.size(); ++i) {
    depth += (words[i] == "(" ? 1 : 0) - (words[i] == ")" ? 1 : 0);
    if (depth == 0) return i;
  }
  return words.size();
}

std::vector<std::string> ListOf(Words words) {
  return absl::StrSplit(absl::StrJoin(words, ""), ',');
}

class KernelReader {
 public:
  absl::StatusOr<KernelText> Read(const std::string& path) && {
    text_.path = path;
    TESSERA_RETURN_IF_ERROR(AddFile(path));
    for (size_t i = 0; i < code_.size(); ++i) {
      if (code_[i] == "typedef") AddTypedef(Words(code_).subspan(i + 1));
    }
    for (const auto& [name, type] : aliases_) text_.free_names.erase(name);
    TESSERA_RETURN_IF_ERROR(WithContext(path, FindKernel()));
    return std::move(text_);
  }

 private:
  // Included files become part of the text, so that the digest, a cached program and a failure's
  // saved kernel all hold them. Each is read once.
  absl::Status AddFile(const std::filesystem::path& path) {
    std::error_code error;
    if (!files_.insert(std::filesystem::weakly_canonical(path, error)).second)
      return absl::OkStatus();
    TESSERA_ASSIGN_OR_RETURN(const std::string raw, ReadFile(path));
    if (text_.source.size() + raw.size() > kMostSourceBytes)
      return InvalidArgument(path.string(), ": a kernel has at most ", kMostSourceBytes >> 20,
                             " MiB");
    if (absl::StrContains(raw, '\0'))
      return InvalidArgument(path.string(), ": it is UTF-16 or binary; save it as UTF-8 text");
    const std::string text = absl::StrReplaceAll(absl::StripPrefix(raw, "\xEF\xBB\xBF"),
                                                 {{"\r\n", "\n"}, {"\r", "\n"}, {"\u00a0", " "}});
    const std::vector<absl::string_view> lines = absl::StrSplit(text, '\n');
    const std::vector<std::string> bare = absl::StrSplit(WithoutComments(text), '\n');
    const auto mark = [&](size_t line) {
      absl::StrAppend(&text_.source, "#line ", line, " \"", absl::CEscape(path.string()), "\"\n");
    };
    mark(1);
    std::string joined;  // The lines so far that end in a backslash.
    for (size_t i = 0; i < lines.size(); ++i) {
      absl::string_view line = absl::StripTrailingAsciiWhitespace(bare[i]);
      const bool continues = absl::ConsumeSuffix(&line, "\\");
      absl::StrAppend(&joined, line);
      const std::vector<std::string> words =
          continues ? std::vector<std::string>() : Tokens(std::exchange(joined, ""));
      const std::vector<std::string> quoted = absl::StrSplit(line, '"');
      const std::string where = absl::StrCat(path.string(), ":", i + 1);
      if (words.size() > 2 && words[0] == "#" && words[1] == "include" && quoted.size() == 3) {
        TESSERA_RETURN_IF_ERROR(WithContext(where, AddFile(path.parent_path() / quoted[1])));
        mark(i + 1);
        // A comment may start here and go on.
        absl::StrAppend(&text_.source, lines[i].substr(line.size()), "\n");
      } else {
        absl::StrAppend(&text_.source, lines[i], "\n");
        TESSERA_RETURN_IF_ERROR(WithContext(where, AddLine(words)));
      }
    }
    return absl::OkStatus();
  }

  absl::Status AddLine(Words words) {
    for (const std::string& word : words) {
      text_.digest = XXH64(word.data(), word.size(), text_.digest);
      if (IsName(word)) text_.free_names.insert(word);
    }
    if (words.empty() || words[0] != "#") {
      code_.insert(code_.end(), words.begin(), words.end());
      return absl::OkStatus();
    }
    code_.emplace_back("#");
    if (words.size() > 2 && words[1] == "define") AddAlias(words[2], words.subspan(3));
    if (words.size() < 3 || words[1] != "pragma" || words[2] != "tessera") return absl::OkStatus();
    return AddPragma(words.size() > 3 ? words[3] : "",
                     words.subspan(std::min<size_t>(words.size(), 4)));
  }

  absl::Status AddPragma(const std::string& kind, Words words) {
    TESSERA_RETURN_IF_ERROR(
        FindName("pragma", kind, {"global", "local", "require", "tune", "let", "kernel"}).status());
    const std::string text = absl::StrJoin(words, "");
    for (size_t i = 1; i < words.size(); ++i) {
      if (IsNameLetter(words[i - 1][0]) && IsNameLetter(words[i][0]))
        return InvalidArgument("a comma or an operator is missing before ", Quote(words[i]));
    }
    if (kind == "require") return AddCondition(text);
    if (kind == "kernel") {
      text_.name = text;
      return absl::OkStatus();
    }
    if (kind == "global" || kind == "local") {
      std::vector<std::string>& sizes = kind == "global" ? text_.global : text_.local;
      if (!sizes.empty()) return InvalidArgument("the ", kind, " size is given twice");
      sizes = ListOf(words);
      if (sizes.size() <= 3 && std::ranges::count(sizes, "") == 0 && !absl::StrContains(text, '='))
        return absl::OkStatus();
      return InvalidArgument(kind, " takes one to three sizes, as in `#pragma tessera ", kind,
                             " 16, 4`");
    }
    if (words.size() < 3 || !IsName(words[0]) || words[1] != "=")
      return InvalidArgument(kind, " takes NAME = ", kind == "let" ? "EXPRESSION" : "N, N, ...");
    if (!declared_.insert(absl::AsciiStrToLower(words[0])).second)
      return InvalidArgument(Quote(words[0]), " is given twice");
    if (kind == "tune") return AddTunable(words[0], ListOf(words.subspan(2)));
    text_.lets.emplace_back(absl::AsciiStrToLower(words[0]), absl::StrJoin(words.subspan(2), ""));
    return absl::OkStatus();
  }

  absl::Status AddCondition(const std::string& text) {
    const size_t first = std::min(text.find_first_of("=!<>"), text.size());
    const size_t last = std::min(text.find_first_not_of("=!<>", first), text.size());
    const KernelText::Condition condition = {text.substr(0, first),
                                             text.substr(first, last - first), text.substr(last)};
    const std::set<std::string> relations = {"==", "!=", "<", "<=", ">", ">="};
    if (first == 0 || last == text.size() || !relations.contains(condition.relation) ||
        condition.right.find_first_of("=!<>") != std::string::npos)
      return InvalidArgument(
          "require takes one comparison, such as `n % 4 == 0` or `layout == nchw`");
    text_.conditions.push_back(condition);
    return absl::OkStatus();
  }

  absl::Status AddTunable(const std::string& name, const std::vector<std::string>& texts) {
    std::vector<int>& values = text_.tunables.emplace_back(name, std::vector<int>()).second;
    if ((variants_ *= texts.size()) > kMostVariants)
      return InvalidArgument("the tunable parameters have over ", kMostVariants, " combinations");
    for (const std::string& text : texts) {
      TESSERA_ASSIGN_OR_RETURN(const int value, ParseInt32(text));
      if (std::ranges::count(values, value) == 0) values.push_back(value);
    }
    return absl::OkStatus();
  }

  void AddTypedef(Words words) {
    constexpr size_t kMostWords = 8;
    words = words.first(std::min(words.size(), kMostWords));
    const size_t end = std::ranges::find(words, ";") - words.begin();
    if (end > 1 && end < words.size()) AddAlias(words[end - 1], words.first(end - 1));
  }

  // A name that #if defines in two ways stands for no known type.
  void AddAlias(const std::string& name, Words words) {
    const std::string type = TypeOf(words);
    if (const auto [entry, added] = aliases_.emplace(name, type); !added && entry->second != type)
      entry->second = "";
  }

  static std::string TypeOf(Words words) {
    static const std::set<std::string> kQualifiers = {
        "const",   "volatile",  "restrict",   "global", "constant",
        "private", "read_only", "write_only", "signed", "*"};
    std::string type;
    for (const std::string& word : words) {
      const std::string plain(absl::StripSuffix(absl::StripPrefix(word, "__"), "__"));
      if (!kQualifiers.contains(plain)) type += plain == "unsigned" ? "u" : plain;
    }
    return type == "u" ? "uint"
                       : absl::StrReplaceAll(type, {{"longint", "long"}, {"shortint", "short"}});
  }

  absl::Status AddParameter(Words words) {
    if (std::ranges::count(words, "#") > 0)
      return InvalidArgument("the kernel's parameters must not depend on the preprocessor");
    if (words.size() < 2 || !IsName(words.back()))
      return InvalidArgument("cannot read the parameter ", Quote(absl::StrJoin(words, " ")),
                             "; write TYPE NAME, with no macro for it");
    if (std::ranges::count(words, "local") + std::ranges::count(words, "__local") > 0)
      return InvalidArgument("the parameter ", words.back(),
                             " is in local memory; declare an array in the kernel instead");
    std::vector<std::string> type(words.begin(), words.end() - 1);
    // Macros may stand for qualifiers too, and for one another.
    for (std::string& word : type) {
      for (int depth = 0; depth < 8 && aliases_.contains(word); ++depth) word = aliases_.at(word);
    }
    text_.parameters.push_back({words.back(), TypeOf(type), std::ranges::count(words, "*") > 0});
    return absl::OkStatus();
  }

  // `words` follow the keyword `kernel`. Returns them from the kernel's name on.
  static Words SkipToName(Words words) {
    while (words.size() > 1 && (words[0] == "void" || words[0] == "__attribute__")) {
      const size_t count = words[0] == "void" ? 1 : 2 + ClosingBracket(words.subspan(1));
      words = words.subspan(std::min(count, words.size()));
    }
    return words;
  }

  absl::Status FindKernel() {
    std::map<std::string, Words> kernels;  // Their parameters.
    for (size_t i = 0; i < code_.size(); ++i) {
      if (code_[i] != "kernel" && code_[i] != "__kernel") continue;
      const Words rest = SkipToName(Words(code_).subspan(i + 1));
      if (rest.size() < 3 || rest[1] != "(") continue;
      const Words list = rest.subspan(2, ClosingBracket(rest.subspan(1)) - 1);
      kernels[rest[0]] = list;
      i = list.data() + list.size() - code_.data();
    }
    std::vector<std::string> names;
    for (const auto& [name, list] : kernels) names.push_back(name);
    if (names.empty()) return InvalidArgument("it has no `kernel void NAME(...)`");
    if (text_.name.empty() && names.size() > 1)
      return InvalidArgument("it has the kernels ", absl::StrJoin(names, ", "),
                             "; choose one with `#pragma tessera kernel NAME`");
    if (text_.name.empty()) text_.name = names[0];
    TESSERA_RETURN_IF_ERROR(FindName("kernel", text_.name, names).status());
    for (Words rest = kernels.at(text_.name); !rest.empty();) {
      const size_t comma = std::ranges::find(rest, ",") - rest.begin();
      TESSERA_RETURN_IF_ERROR(AddParameter(rest.first(comma)));
      rest = rest.subspan(std::min(comma + 1, rest.size()));
    }
    if (text_.global.empty())
      return InvalidArgument(
          "it does not say how many work-items to launch; add a line such as `#pragma tessera "
          "global n, m`");
    if (text_.local.empty() && text_.free_names.contains("reqd_work_group_size"))
      return InvalidArgument(
          "it has reqd_work_group_size; give those sizes in `#pragma tessera local` too");
    return absl::OkStatus();
  }

  KernelText text_;
  std::set<std::filesystem::path> files_;
  std::vector<std::string> code_;  // Its tokens, with one "#" for each directive.
  std::map<std::string, std::string> aliases_;
  std::set<std::string> declared_;  // By `let` and `tune`.
  size_t variants_ = 1;
};

}  // namespace

absl::StatusOr<KernelText> KernelText::Read(const std::string& path) {
  return KernelReader().Read(path);
}

std::vector<std::string> Tokens(absl::string_view code) {
  std::vector<std::string> tokens;
  for (size_t i = 0; i < code.size(); ++i) {
    if (absl::ascii_isspace(code[i])) continue;
    if (i == 0 || !IsNameLetter(code[i]) || !IsNameLetter(code[i - 1])) tokens.emplace_back();
    tokens.back() += code[i];
  }
  return tokens;
}

std::string WithUsersLines(absl::string_view log, absl::string_view source) {
  std::vector<std::pair<std::string, std::string>> places;
  absl::string_view file;
  int number = 0;
  int own_number = 0;
  for (absl::string_view line : absl::StrSplit(source, '\n')) {
    std::string place = absl::StrCat("<kernel>:", ++number, ":");
    if (absl::ConsumePrefix(&line, "#line ")) {
      const std::pair<absl::string_view, absl::string_view> words =
          absl::StrSplit(line, absl::MaxSplits(' ', 1));
      if (absl::SimpleAtoi(words.first, &own_number))
        file = absl::StripSuffix(absl::StripPrefix(words.second, "\""), "\"");
    } else if (!file.empty()) {
      places.emplace_back(std::move(place), absl::StrCat(file, ":", own_number++, ":"));
    }
  }
  return absl::StrReplaceAll(log, places);
}

absl::string_view ElementTypeName(DataType dtype) {
  return std::ranges::find_if(kTypeNames, [&](const auto& row) { return row.first == dtype; })
      ->second;
}

std::optional<DataType> TypeNamed(absl::string_view name) {
  for (const auto& [dtype, known] : kTypeNames) {
    if (known == name) return dtype;
  }
  return std::nullopt;
}

}  // namespace tessera::conformance
