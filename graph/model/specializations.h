// A model's most recently used specializations, for each of its segments. One is valid for one set
// of input shapes, and for the data of the static inputs. Any thread may call it.

#ifndef TESSERA_GRAPH_MODEL_SPECIALIZATIONS_H_
#define TESSERA_GRAPH_MODEL_SPECIALIZATIONS_H_

#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "absl/status/statusor.h"
#include "graph/compile/executable.h"
#include "graph/compile/specialization.h"
#include "graph/flow/segment.h"

namespace tessera::graph {

class Specializations {
 public:
  struct Entry {
    std::shared_ptr<const Specialization> specialization;
    std::unique_ptr<std::mutex> mutex = std::make_unique<std::mutex>();  // Held to use `prepared`.
    std::shared_ptr<const Executable> prepared;  // What Model::Prepare gave, if it was called.
  };

  Specializations(const Context& context, const CompileOptions& options, int capacity)
      : compiler_(std::make_shared<Compiler>(context, options)), capacity_(capacity) {}

  Compiler& compiler() const { return *compiler_; }

  // The static inputs must be on the host.
  absl::StatusOr<std::shared_ptr<Entry>> Get(const Segment& segment, const RunValues& inputs);
  // The graph before optimisation.
  absl::StatusOr<Graph> Import(const Segment& segment, const RunValues& inputs,
                               const Evaluator& evaluator) const;

 private:
  using Entries = std::list<std::shared_ptr<Entry>>;  // The most recently used first.

  void Spare(Weights weights);

  std::shared_ptr<Compiler> compiler_;
  int capacity_;
  WeakCache<Entry> entries_;
  std::mutex mutex_;  // Guards the lists, which keep the entries alive.
  std::map<const Segment*, Entries> recent_;
  std::list<Weights> spared_;  // The latest first.
};

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_MODEL_SPECIALIZATIONS_H_
