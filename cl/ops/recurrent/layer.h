// How a recurrent layer runs, whatever its cell. One product gives the inputs' share of all steps.
// A step is then a few stages, each a product of a vector with some gates' rows of a matrix, and an
// expression for each unit. There are four ways to run the stages:
//
//   Apart       A contraction and an elementwise kernel for each. This suits a large batch.
//   Fused       One launch for each. A work-group multiplies a block of units into local memory,
//               and then evaluates them.
//   Resident    One launch for the whole sequence. A work-group has all units of a few sequences,
//               so it needs only its own barriers.
//   Persistent  One launch too, with the weights in the registers of as many work-groups as that
//               takes (persistent.h). If those give up waiting for each other, a resident launch
//               does the work again.
//
// The launches of a step form a loop of the recipe, so no plan grows with the sequence.

#ifndef TESSERA_CL_OPS_RECURRENT_LAYER_H_
#define TESSERA_CL_OPS_RECURRENT_LAYER_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cl/kernels/generators/vector_access.h"
#include "cl/kernels/recipe_writer.h"
#include "cl/ops/recurrent/gate_product.h"

namespace tessera::recurrent {

class Layer;

// A run of neighbouring units of one sequence, in one step of a stage.
class Cell {
 public:
  using Tile = writer::Tile;

  struct Place {
    Tile step;
    Tile sequence;
    Tile unit;
    Tile units;  // In each gate.
    int width = 1;
  };

  // `sum` gives the gates' products, unless they ran apart.
  Cell(const Layer& layer, writer::LaunchWriter& w, Place place, std::function<Tile(int)> sum = {});
  virtual ~Cell() = default;

  writer::LaunchWriter& w() const { return w_; }

  // A gate's product with the step's input, and that of the latest stage which had a product.
  virtual Tile Input(int gate) const;
  Tile Sum(int gate) const;
  // Of a temporary or a slot whose last axis holds some gates of units.
  virtual Tile Read(const TensorView& view, int gate) const;
  virtual void Write(const TensorView& view, const Tile& value, int gate) const;
  Tile Read(const TensorView& view) const { return Read(view, 0); }
  void Write(const TensorView& view, const Tile& value) const { Write(view, value, 0); }
  // `value` plus that of a slot, if it is filled.
  Tile Plus(const Tile& value, const std::string& slot, int gate = 0) const;
  // Only for a sequence that has not ended.
  void Update(const std::string& slot, const Tile& value) const;
  // Gives "last_hidden" or "last_cell" its first value.
  void Start(const std::string& state) const;
  // Ends the step.
  void Emit(const Tile& hidden) const;

 private:
  VectorAccess Runs(const TensorView& view, Access access) const;

  const Layer& layer_;
  writer::LaunchWriter& w_;
  Place at_;
  std::function<Tile(int gate)> sum_;
  Tile active_ = true;
};

class Layer {
 public:
  using Expression = std::function<void(const Cell&)>;

  Layer(RecipeWriter& r, const Problem& problem, const LayerSchedule& schedule, bool reverse);

  RecipeWriter& writer() { return r_; }
  int64_t batch() const { return problem_.tensor("src").dim(1); }
  int64_t steps() const { return problem_.tensor("src").dim(0); }
  // The step that comes after `round` others.
  writer::Tile StepOf(writer::KernelWriter& w, const writer::Tile& round) const;
  // "cell" if there is one, and "hidden".
  std::vector<std::string> States() const;
  bool Has(const std::string& slot) const { return problem_.Find(slot) != nullptr; }
  TensorView Slot(const std::string& slot) const { return SlotOf(problem_, slot); }

  // `write_step` adds the stages.
  void Run(const std::function<void()>& write_step);
  // Only a layer that runs apart may have a stage without a product.
  void Stage(const std::string& name, int64_t units, const std::optional<GateProduct>& product,
             const Expression& expression);

 private:
  friend class Cell;

  void StartState(const std::string& state);
  void RunResident(const std::function<void()>& write_step);
  TensorView Contracted(const TensorView& a, const std::string& slot, int64_t first, int64_t count);
  writer::Tile CurrentStep(writer::LaunchWriter& w, const writer::Tile& sequence,
                           const writer::Tile& unit) const;
  void StageApart(const std::string& name, int64_t units, const Expression& expression);
  void StageInGroup(writer::LaunchWriter& w, const writer::Tile& step, const std::string& name,
                    int64_t units, const GateProduct& product, const Expression& expression);
  void EndGroups(writer::LaunchWriter& w, int64_t blocks);

  RecipeWriter& r_;
  const Problem& problem_;
  LayerSchedule s_;
  bool reverse_;
  TensorView inputs_;  // The inputs' products: [steps, batch, gates * units].
  TensorView sums_;    // The latest product that ran apart, and its first gate.
  int first_gate_ = 0;
  // In a loop of launches, the step under way. Each element of the state has a copy, which is
  // advanced as the element is emitted, so none changes while another work-group reads it.
  std::optional<TensorView> counters_;
  // If fused, the state before an even and before an odd step. A step reads one and writes the
  // other, as its work-groups do not wait for each other.
  std::optional<TensorView> states_;
  // If resident, the kernel and its loop's step.
  std::optional<writer::LaunchWriter> kernel_;
  writer::Tile step_;
  // After a persistent launch of several blocks, a word that is not 0 if it gave up.
  std::optional<TensorView> gave_up_;
  int64_t local_bytes_ = 0;  // Of the kernel that is being written.
};

}  // namespace tessera::recurrent

#endif  // TESSERA_CL_OPS_RECURRENT_LAYER_H_
