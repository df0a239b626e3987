// Files for a model's outputs, whose names may be any bytes.

#ifndef TESSERA_TOOLS_IO_OUTPUT_PATHS_H_
#define TESSERA_TOOLS_IO_OUTPUT_PATHS_H_

#include <span>
#include <string>
#include <vector>

namespace tessera {

// Whether both name one file, which need not exist yet.
bool SameFile(const std::string& a, const std::string& b);

// One path directly in `directory` for each name. They differ even where case does not count, and
// none is a link or one of the files to `keep`.
std::vector<std::string> OutputPaths(std::span<const std::string> names,
                                     const std::string& directory, const std::string& extension,
                                     std::span<const std::string> keep);

}  // namespace tessera

#endif  // TESSERA_TOOLS_IO_OUTPUT_PATHS_H_
