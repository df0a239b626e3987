// The sanitizers' settings. They are in the binary, so that they hold however it is started.

// NOLINTBEGIN: the sanitizers choose the names.
#pragma GCC visibility push(default)
extern "C" {

// Allocations that are too large must fail as they do without a sanitizer.
// GCC 12's runtimes take a driver's thread-local block that starts 16 bytes into a page for one of
// glibc 2.19's, read its bounds from the bytes before it, and crash. LeakSanitizer still scans
// such blocks, as allocations of the loader.
constexpr char kOptions[] = "allocator_may_return_null=1:intercept_tls_get_addr=0";

// These run before the sanitizer has started, so they must not call anything.
const char* __asan_default_options() { return kOptions; }
const char* __tsan_default_options() { return kOptions; }
const char* __ubsan_default_options() { return "print_stacktrace=1"; }

const char* __lsan_default_options() { return "print_suppressions=0"; }
// pocl 3.1 leaks parts of its compiler, and has no symbols that would tell them from the rest of
// it. That hides leaked OpenCL objects too, so //conformance/faults:fault_test counts those.
const char* __lsan_default_suppressions() { return "leak:libpocl.so\n"; }

// The system's Abseil is not instrumented, so the guard of the first function's static table is
// unseen, and so is the atomic count by which the second frees a Status that threads have shared.
const char* __tsan_default_suppressions() {
  return "race:base_internal::StrError\nrace:Status::Unref\n";
}
}
#pragma GCC visibility pop
// NOLINTEND
