// A file descriptor that closes itself.

#ifndef TESSERA_CONFORMANCE_RUNNER_FILE_DESCRIPTOR_H_
#define TESSERA_CONFORMANCE_RUNNER_FILE_DESCRIPTOR_H_

#include <unistd.h>

#include <utility>

namespace tessera::runner {

class FileDescriptor {
 public:
  explicit FileDescriptor(int number = -1) : number_(number) {}
  FileDescriptor(FileDescriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~FileDescriptor() {
    if (valid()) close(number_);
  }

  bool valid() const { return number_ >= 0; }
  int get() const { return number_; }

 private:
  int number_;
};

}  // namespace tessera::runner

#endif  // TESSERA_CONFORMANCE_RUNNER_FILE_DESCRIPTOR_H_
