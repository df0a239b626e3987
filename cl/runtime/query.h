// OpenCL's clGet*Info calls with a sticky error: ask for several values, then check once.

#ifndef TESSERA_CL_RUNTIME_QUERY_H_
#define TESSERA_CL_RUNTIME_QUERY_H_

#include <CL/cl.h>

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "cl/runtime/handle.h"

namespace tessera {

class Query {
 public:
  // `objects` are the arguments of `function` that come before the parameter's name.
  template <typename Function, typename... Objects>
  Query(const char* call, Function function, Objects... objects)
      : call_(call), ask_([=](cl_uint name, size_t size, void* value, size_t* needed) {
          return function(objects..., name, size, value, needed);
        }) {}

  // After a failure, values are zero or empty.
  template <typename T>
  T Get(cl_uint name) {
    T value{};
    // NOLINTNEXTLINE(bugprone-sizeof-expression): OpenCL's objects are pointers.
    Ask(name, sizeof(T), &value, nullptr);
    return value;
  }

  template <typename T>
  std::vector<T> List(cl_uint name) {
    size_t bytes = 0;
    Ask(name, 0, nullptr, &bytes);
    // NOLINTNEXTLINE(bugprone-sizeof-expression)
    std::vector<T> values(bytes / sizeof(T));
    if (!values.empty()) Ask(name, bytes, values.data(), nullptr);
    return values;
  }

  // Without the spaces that some drivers pad their names with.
  std::string Text(cl_uint name) {
    std::vector<char> text = List<char>(name);
    text.push_back('\0');
    return std::string(absl::StripAsciiWhitespace(text.data()));
  }

  absl::Status status() const { return ClStatus(code_, call_); }

 private:
  void Ask(cl_uint name, size_t size, void* value, size_t* needed) {
    if (code_ == CL_SUCCESS) code_ = ask_(name, size, value, needed);
  }

  const char* call_;
  std::function<cl_int(cl_uint, size_t, void*, size_t*)> ask_;
  cl_int code_ = CL_SUCCESS;
};

#define TESSERA_QUERY(function, ...) ::tessera::Query(#function, function, __VA_ARGS__)

inline absl::StatusOr<cl_mem_flags> FlagsOf(cl_mem memory) {
  Query query = TESSERA_QUERY(clGetMemObjectInfo, memory);
  const auto flags = query.Get<cl_mem_flags>(CL_MEM_FLAGS);
  if (!query.status().ok()) return query.status();
  return flags;
}

}  // namespace tessera

#endif  // TESSERA_CL_RUNTIME_QUERY_H_
