#include "cl/ops/recurrent/persistent.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "cl/kernels/generators/grid.h"
#include "cl/ops/recurrent/held_weights.h"
#include "cl/writer/divisor.h"
#include "cl/writer/exchange.h"

namespace tessera::recurrent {
namespace {

using writer::Array;
using writer::Exchange;
using writer::KernelWriter;
using writer::LaunchWriter;
using writer::Tile;
using enum DataType;

// No GPU has more registers for a work-item, and the kernel's text grows with them.
constexpr int64_t kMostHeldBytes = 1024;

// What a work-item keeps of its cell, by slot.
struct CellValues {
  std::map<std::string, Array> states;    // In local memory, whose type rounds them.
  std::map<std::string, Tile> constants;  // A column for each gate.
  Tile inputs;
};

// It reads and writes only what the work-item keeps, except for dst.
class HeldCell : public Cell {
 public:
  HeldCell(const Layer& layer, LaunchWriter& w, Place place, const CellValues& values,
           std::function<Tile(int)> sum = {})
      : Cell(layer, w, std::move(place), std::move(sum)), values_(values) {}

  Tile Input(int gate) const override { return values_.inputs.Column(gate); }
  Tile Read(const TensorView& view, int gate) const override {
    const auto state = values_.states.find(view.source);
    if (state != values_.states.end()) return state->second.Load(0);
    return values_.constants.at(view.source).Column(gate);
  }
  void Write(const TensorView& view, const Tile& value, int /*gate*/) const override {
    const Tile named = w().Let("state", value);
    if (view.info.checks_overflow) w().WatchForOverflow(named);
    values_.states.at(view.source).Store(0, named);
  }

 private:
  const CellValues& values_;
};

class PersistentKernel {
 public:
  // `mailbox` is the word that says who gave up, and after kAwaitedWords those of the exchange.
  PersistentKernel(Layer& layer, const HeldTiling& t, const std::optional<TensorView>& mailbox)
      : layer_(layer),
        t_(t),
        w_("persistent_steps", layer.writer().lowering()),
        thread_(KernelWriter::LocalId(0)) {
    w_.RequireLocalSize({t.s.threads, 1, 1});
    w_.lowering().RequestResidentGroups(w_, 1);
    weights_.emplace(w_, t, layer.Slot("recurrence"));
    if (mailbox) {
      const writer::TensorArgument words = w_.Tensor(*mailbox, Access::kReadWrite);
      const Array all = words.array().From(words.Origin().element);
      exchange_.emplace(w_, all.From(Exchange::kAwaitedWords), all,
                        w_.IntScalar("most_looks", t.s.patience));
    }
    row_ = w_.Let("row", writer::Quotient(thread_, t.s.units));
    offset_ = w_.Let("offset", writer::Remainder(thread_, t.s.units));
    unit_ = w_.Let("unit", KernelWriter::GroupId(0) * t.s.units + offset_);
    for (const std::string& state : layer.States()) {
      const DataType type = layer.Slot("last_" + state).info.dtype;
      values_.states.emplace(
          "last_" + state,
          Array::Local(w_, "own_" + state, type, int64_t{t.s.rows} * t.s.units).From(thread_));
    }
  }

  // The words of one round of a team.
  static int64_t RoundWords(const HeldTiling& t) {
    return t.s.rows * t.span() * Exchange::WordsFor(t.type);
  }

  void Add(const Layer::Expression& expression, int64_t sets, int64_t teams) {
    w_.For("set",
           {KernelWriter::GroupId(1), w_.IntScalar("sets", sets), KernelWriter::GroupCount(1), 1},
           [&](const Tile& set) { RunSequences(set, expression); });
    layer_.writer().Add(w_.FinishLaunch(Window::Of({t_.blocks * t_.s.threads, teams})));
  }

 private:
  void RunSequences(const Tile& set, const Layer::Expression& expression) {
    const int64_t units = layer_.Slot("last_hidden").info.dim(1);
    const Tile size = w_.IntScalar("units", units);
    const Tile sequence = w_.Let("sequence", set * t_.s.rows + row_);
    const Tile real = w_.Let("real", row_ < t_.s.rows && unit_ < size &&
                                         sequence < w_.IntScalar("batch", layer_.batch()));
    const auto place = [&](const Tile& round) {
      return Cell::Place{layer_.StepOf(w_, round), sequence, unit_, size};
    };
    const Tile next = w_.Var("next_inputs", Tile::Constant(kF32, 0, 1, t_.gates));
    const auto read_ahead = [&](const Tile& round) {
      const Cell cell(layer_, w_, place(round));
      for (int gate = 0; gate < t_.gates; ++gate) next.Column(gate).Assign(cell.Input(gate));
    };
    for (const std::string slot : {"bias", "recurrence_bias", "peephole"}) {
      if (!layer_.Has(slot)) continue;
      const auto gates = static_cast<int>(layer_.Slot(slot).info.dim(0) / units);
      values_.constants[slot] = w_.Var("own_" + slot, Tile::Constant(kF32, 0, 1, gates));
    }
    w_.If(row_ < t_.s.rows, [&] { values_.states.at("last_hidden").Store(0, 0.0); });
    w_.If(real, [&] {
      const HeldCell cell(layer_, w_, place(0), values_);
      for (const std::string& state : layer_.States()) cell.Start(state);
      for (const auto& [slot, gates] : values_.constants) {
        for (int gate = 0; gate < gates.columns(); ++gate)
          gates.Column(gate).Assign(cell.Cell::Read(layer_.Slot(slot), gate));
      }
      read_ahead(0);
    });

    const Tile steps = w_.IntScalar("steps", layer_.steps());
    w_.For("round", {.end = steps, .unroll = 1}, [&](const Tile& round) {
      ShareStates(set, round);
      values_.inputs = w_.Var("inputs", next);
      w_.If(real && round + 1 < steps, [&] { read_ahead(round + 1); });
      w_.Barrier();
      const Tile intact = exchange_ ? exchange_->Intact() : true;
      weights_->Multiply();
      w_.Barrier();
      w_.If(real && intact, [&] {
        const Tile sums = weights_->Sums(row_, offset_);
        expression(HeldCell(layer_, w_, place(round), values_,
                            [&](int gate) { return sums.Column(gate); }));
      });
    });
    w_.If(real, [&] {
      const Cell cell(layer_, w_, place(0));
      for (const auto& [slot, own] : values_.states) cell.Write(layer_.Slot(slot), own.Load(0));
    });
  }

  // Gives the work-group the states of all units.
  void ShareStates(const Tile& set, const Tile& round) {
    const auto own = [&] {
      const Array& hidden = values_.states.at("last_hidden");
      return t_.type == kF32 ? hidden.Load(0) : hidden.LoadAs(kU16, 0, 1, 1);
    };
    if (!exchange_)
      return w_.If(row_ < t_.s.rows, [&] { weights_->State(row_, unit_).StoreAs(0, own(), 1); });

    const int each = Exchange::WordsFor(t_.type);
    const Tile first = w_.Let("first_word", (set * 2 + (round & 1)) * RoundWords(t_));
    w_.If(row_ < t_.s.rows,
          [&] { exchange_->Post(round, first + (row_ * t_.span() + unit_) * each, own()); });
    w_.Barrier();
    // A piece is the units that one load brings.
    const int width = Exchange::kAwaitedWords / each;
    const auto across = static_cast<int>(t_.span() / width);
    const int count = across * t_.s.rows;
    w_.If(count >= t_.s.threads ? Tile(true) : thread_ < count, [&] {
      std::vector<Tile> indices;
      for (int i = 0; i < count; i += t_.s.threads) {
        const Tile piece = i + t_.s.threads > count ? Min(thread_ + i, count - 1) : thread_ + i;
        indices.push_back(first + piece * Exchange::kAwaitedWords);
      }
      const Tile received = exchange_->Await(round, indices);
      for (int i = 0; i < received.rows(); ++i) {
        const Tile piece = w_.Let("piece", thread_ + i * t_.s.threads);
        w_.If(piece < count, [&] {
          weights_->State(writer::Quotient(piece, across), writer::Remainder(piece, across) * width)
              .StoreAs(0, received.Row(i), width);
        });
      }
    });
  }

  Layer& layer_;
  const HeldTiling& t_;
  LaunchWriter w_;
  std::optional<HeldWeights> weights_;
  std::optional<Exchange> exchange_;
  Tile thread_;
  // The work-item's cell, if its row is one of the work-group's.
  Tile row_, offset_, unit_;
  CellValues values_;
};

}  // namespace

std::optional<TensorView> AddPersistentSteps(Layer& layer, const LayerSchedule& s,
                                             const Layer::Expression& expression) {
  RecipeWriter& r = layer.writer();
  if (const char* objection = HeldTiling::Objection(s, r.lowering().atom())) {
    r.Check(InvalidArgument(objection));
    return std::nullopt;
  }
  const HeldTiling t(s, layer.Slot("recurrence").info, r.lowering());
  if (t.held_bytes() > kMostHeldBytes * s.threads) {
    r.Check(
        InvalidArgument("a work-item would hold more than ", kMostHeldBytes, " bytes of weights"));
    return std::nullopt;
  }
  if (!r.CheckGroup(s.threads, t.local_bytes)) return std::nullopt;
  if (s.mma != 0 && r.lowering().has_tensor_cores()) r.recipe().numerics.matrix_unit = true;
  const int64_t sets = CeilDiv(layer.batch(), s.rows);
  std::optional<TensorView> mailbox;
  if (t.blocks > 1) {
    const int64_t words = Exchange::kAwaitedWords + 2 * sets * PersistentKernel::RoundWords(t);
    if (words >= kWideSpan) r.Check(Unimplemented("the state is too large for persistent=1"));
    mailbox = r.Scratch("mailbox", kU32, {words});
    GridKernel w(r, "clear_mailbox", mailbox->info, {0, Exchange::kAwaitedWords});
    w.Output("mailbox", *mailbox).Set(w.at(), 0);
    w.End();
  }
  const int64_t teams = std::clamp<int64_t>(r.device().compute_units / t.blocks, 1, sets);
  PersistentKernel(layer, t, mailbox).Add(expression, sets, t.blocks > 1 ? teams : sets);
  return mailbox;
}

}  // namespace tessera::recurrent
