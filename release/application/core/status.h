// The application's own header, whose path is that of one of Tessera's private ones.

#ifndef TESSERA_RELEASE_APPLICATION_CORE_STATUS_H_
#define TESSERA_RELEASE_APPLICATION_CORE_STATUS_H_

#include <iostream>

#include "absl/status/status.h"

inline int ExitCode(const absl::Status& status) {
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}

#endif  // TESSERA_RELEASE_APPLICATION_CORE_STATUS_H_
