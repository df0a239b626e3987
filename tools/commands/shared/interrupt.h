// Ctrl-C, SIGTERM and SIGHUP as requests to stop, for work that has something to save first.

#ifndef TESSERA_TOOLS_COMMANDS_SHARED_INTERRUPT_H_
#define TESSERA_TOOLS_COMMANDS_SHARED_INTERRUPT_H_

#include <atomic>
#include <csignal>

namespace tessera {

inline std::atomic<int> caught_signal = 0;

// Call it after opening a device, as a driver's compiler sets handlers of its own. A repeat of the
// signal does no more than the first, since `timeout` sends each twice.
inline void CatchInterrupts() {
  struct sigaction action = {};
  action.sa_handler = [](int signal) {
    caught_signal = signal;
    // Ctrl-C also ends whatever reads the output.
    std::signal(SIGPIPE, SIG_IGN);
  };
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction before = {};
    sigaction(signal, nullptr, &before);
    if (before.sa_handler != SIG_IGN) sigaction(signal, &action, nullptr);
  }
}

inline bool Interrupted() { return caught_signal != 0; }

// By the same signal, so that a shell's loop stops too.
inline void DieIfInterrupted() {
  if (!Interrupted()) return;
  std::signal(caught_signal, SIG_DFL);
  std::raise(caught_signal);
}

}  // namespace tessera

#endif  // TESSERA_TOOLS_COMMANDS_SHARED_INTERRUPT_H_
