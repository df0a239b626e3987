// Work on several threads, which goes on when the system refuses some of them.

#ifndef TESSERA_CORE_THREADS_H_
#define TESSERA_CORE_THREADS_H_

#include <cstddef>

#include "absl/functional/function_ref.h"

namespace tessera {

// At least 1.
size_t CoreCount();

// Calls `work` with 0, 1 and so on below `count`, on up to `threads` threads. The caller's is one
// of them, so all is done even if no other can start. After an exception no more calls begin, and
// it is thrown again on the caller's thread.
void ParallelFor(size_t count, size_t threads, absl::FunctionRef<void(size_t)> work);

}  // namespace tessera

#endif  // TESSERA_CORE_THREADS_H_
