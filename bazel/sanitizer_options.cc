// The sanitizers' settings. They are in the binary, so that they hold however it is started.

// NOLINTBEGIN: the sanitizers choose the names.
#pragma GCC visibility push(default)
extern "C" {

// Allocations that are too large must fail as they do without a sanitizer.
const char* __asan_default_options() { return "allocator_may_return_null=1"; }
const char* __ubsan_default_options() { return "print_stacktrace=1"; }
const char* __tsan_default_options() { return "allocator_may_return_null=1"; }

const char* __lsan_default_options() { return "print_suppressions=0"; }
// pocl 3.1 leaks parts of its compiler, and has no symbols that would tell them from the rest of
// it. That hides leaked OpenCL objects too, so //faults:fault_test counts those.
const char* __lsan_default_suppressions() { return "leak:libpocl.so\n"; }
}
#pragma GCC visibility pop
// NOLINTEND
