#include "cl/ops/fft/local_pass.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <map>
#include <string>

#include "cl/writer/array.h"
#include "cl/writer/divisor.h"
#include "cl/writer/reduction.h"
#include "core/math.h"
#include "core/status.h"

namespace tessera::fft {
namespace {

using writer::KernelWriter;
using writer::Quotient;
using writer::Remainder;
using writer::Tile;

// A larger table of twiddles would crowd the values out of the cache, so few of its rows are read.
constexpr int64_t kMostTwiddles = 1 << 17;

// A little more than the schedule's radix often saves a stage, as in 400 = 20 x 20.
int MostRadix(const Schedule& s) { return std::max(s.radix + s.radix / 4, 7); }

// A radix of 1 only moves values. That keeps the scattered accesses of a vector out of the long
// code of a butterfly.
std::vector<int> StagesOf(int length, const Schedule& s) {
  std::vector<int> radices = EvenFactors(length, MostRadix(s));
  if (s.width == 1) return radices;
  radices.insert(radices.begin(), 1);
  radices.push_back(1);
  return radices;
}

// Gaps spread the strides of every stage over the banks, or over a cache's sets.
int Pitch(int length) { return (length + length / 16 + length / 256) | 1; }
Tile WithGaps(const Tile& position) { return position + (position >> 4) + (position >> 8); }

class LocalPass {
 public:
  LocalPass(Recipe& recipe, const writer::Lowering& lowering, const Transform& t, int radix,
            int64_t span)
      : recipe_(recipe),
        t_(t),
        s_(t.schedule),
        radices_(StagesOf(radix, s_)),
        span_(span),
        radix_(radix),
        butterflies_(t.length / radix_),
        lanes_(
            std::clamp(s_.threads / (strided() ? kLeastStridedTeams : 1), 1, LanesFor(radix_, s_))),
        teams_(strided() ? static_cast<int>(std::bit_floor<unsigned>(s_.threads / lanes_))
                         : s_.threads / lanes_),
        w_("fft_local_pass", lowering),
        values_(writer::Array::Local(w_, "values", DataType::kF32,
                                     int64_t{2} * teams_ * Pitch(radix_) * s_.width)),
        thread_(threads() > 1 ? KernelWriter::LocalId(0) : 0),
        sign_(w_.Scalar("imaginary_sign", DataType::kF32, t.inverse ? -1.0 : 1.0)) {}

  absl::StatusOr<Launch> Write() {
    w_.RequireLocalSize({threads(), 1, 1});
    int length = radix_;
    for (size_t stage = 0; stage < radices_.size(); length /= radices_[stage++])
      Decimate(stage, length);
    const int64_t groups = CeilDiv(count(), int64_t{teams_} * s_.width);
    TESSERA_ASSIGN_OR_RETURN(Launch launch, w_.FinishLaunch(Window::Of({groups * threads()})));
    for (const auto& [name, source] : sources_) launch.tensors.at(name).source = source;
    if (t_.constant) launch.phase = Launch::Phase::kBind;
    return launch;
  }

 private:
  // A team of work-items shares `width` butterflies.
  struct Member {
    Tile team;
    Tile lane;
  };

  // One of the pass's butterflies. Past the last, it is the last again.
  struct Butterfly {
    Pass pass;
    Tile number;     // In its line.
    Tile frequency;  // In the transforms that it joins.
    Tile exists;
  };

  int threads() const { return lanes_ * teams_; }
  bool strided() const { return t_.inner > 1 || butterflies_ > 1; }
  int64_t count() const { return t_.outer * butterflies_ * t_.inner; }

  // Neighbouring work-items take neighbouring butterflies, or else neighbouring values of one.
  Member MemberOf(bool across) {
    return {w_.Let("team", across ? Remainder(thread_, teams_) : Quotient(thread_, lanes_)),
            w_.Let("lane", across ? Quotient(thread_, teams_) : Remainder(thread_, lanes_))};
  }

  std::vector<Butterfly> ButterfliesOf(const Member& member) {
    const Tile last = w_.IntScalar("last_butterfly", count() - 1);
    std::vector<Butterfly> list;
    for (int i = 0; i < s_.width; ++i) {
      const Tile index =
          w_.Let("index", (KernelWriter::GroupId(0) * teams_ + member.team) * s_.width + i);
      const auto [rest, inner] = writer::Divisor(w_, "inner", t_.inner).Divide(Min(index, last));
      const auto [outer, number] = writer::Divisor(w_, "butterflies", butterflies_).Divide(rest);
      const Tile frequency =
          span_ == 1 ? 0 : writer::Divisor(w_, "span", span_).Divide(number).remainder;
      list.push_back({{w_, outer, inner}, number, frequency, index <= last});
    }
    return list;
  }

  // `body` gets an index below `size`, and whether it is the work-item's own or a stand-in.
  void ForShare(const Member& member, int size, bool unrolled,
                const std::function<void(const Tile&, const Tile&)>& body) {
    const auto rounds = static_cast<int>(CeilDiv(size, lanes_));
    const int unroll = unrolled && threads() > 1 ? std::min(rounds, 4) : 1;
    const auto take = [&](const Tile& round) {
      const Tile index = w_.Let("wanted", round * lanes_ + member.lane);
      if (size % lanes_ == 0) return body(index, true);
      body(w_.Let("taken", Min(index, size - 1)), index < size);
    };
    if (rounds == 1) return take(0);
    w_.For("round", {.end = rounds, .unroll = unroll}, take);
  }

  Tile IndexOf(const Member& member, const Tile& position) {
    return w_.Let("place", (member.team * Pitch(radix_) + WithGaps(position)) * (2 * s_.width));
  }
  Complex Get(const Tile& index) const {
    const Tile both = values_.Load(index, 2 * s_.width, std::min(2 * s_.width, 16));
    return {both.Columns(0, s_.width), both.Columns(s_.width, s_.width)};
  }
  void Set(const Tile& index, const Complex& z) const {
    values_.Store(index, Tile::JoinColumns({z.re, z.im}), std::min(2 * s_.width, 16));
  }

  Complex Twiddle(const std::string& name, int radix, int64_t span, const Tile& row,
                  const Tile& column) {
    const TensorView table = AddTwiddles(recipe_, radix, span);
    const writer::TensorArgument roots =
        w_.Tensor(name, table, TensorType::Of(table.info, Access::kRead));
    const Tile root = w_.Let("root", roots.Load(roots.AddressOf({row, column, 0}), 2, 2));
    return {root.Column(0), root.Column(1)};
  }

  Complex Joined(const std::vector<Complex>& scalars) {
    std::vector<Tile> re;
    std::vector<Tile> im;
    for (const Complex& z : scalars) {
      re.push_back(z.re);
      im.push_back(z.im);
    }
    return Let(w_, {Tile::JoinColumns(re), Tile::JoinColumns(im)});
  }

  // Each butterfly's twiddles for the values at `offset` + i * `step`, which join the transforms of
  // earlier passes.
  void Rotate(const std::vector<Butterfly>& list, const Tile& offset, int step,
              std::vector<Complex>& values) {
    const auto root = [&](const Tile& position) {
      std::vector<Complex> roots;
      for (const Butterfly& b : list)
        roots.push_back(Twiddle("twiddles", radix_, span_, position, b.frequency));
      return Joined(roots);
    };
    // Such a radix rotates exactly in one of its steps, which leaves a rounding to spare.
    const bool factored = radix_ * span_ > kMostTwiddles && values.size() % 4 == 0;
    const Complex common = root(offset);
    for (int i = 0; i < std::ssize(values); ++i) {
      const Complex own = i == 0     ? common
                          : factored ? Let(w_, common * root(i * step))
                                     : root(offset + i * step);
      values[i] = Let(w_, values[i] * own);
    }
  }

  std::vector<Complex> Read(std::vector<Butterfly>& list, const Tile& offset, int radix) {
    const Tile step = butterflies_ == 1 ? 1 : w_.IntScalar("butterflies", butterflies_);
    std::vector<std::vector<Complex>> given(radix);
    for (Butterfly& b : list) {
      Positions positions;
      for (int i = 0; i < radix; ++i)
        positions.push_back(w_.Let("read", b.number + (offset + i * (radix_ / radix)) * step));
      for (int i = 0; const Complex& z : t_.source(b.pass, positions)) given[i++].push_back(z);
    }
    std::vector<Complex> values;
    for (const std::vector<Complex>& scalars : given) {
      const Complex z = Joined(scalars);
      values.push_back(Let(w_, {z.re, z.im * sign_}));
    }
    if (span_ > 1) Rotate(list, offset, radix_ / radix, values);
    return values;
  }

  // The i-th value is the result at `first` + i * radix_ / values.size().
  void WriteOut(std::vector<Butterfly>& list, const Tile& first, std::vector<Complex> values) {
    const bool divides = t_.inverse && span_ * radix_ == t_.length;
    const Tile scale =
        w_.Scalar("scale", DataType::kF32, divides ? 1 / static_cast<double>(t_.length) : 1.0);
    const Tile step = span_ == 1 ? 1 : w_.IntScalar("span", span_);
    const auto radix = static_cast<int>(values.size());
    for (Complex& z : values) z = Let(w_, {z.re * scale, z.im * (sign_ * scale)});
    for (int lane = 0; Butterfly& b : list) {
      w_.If(b.exists, [&] {
        const Tile start = w_.Let("start", (b.number - b.frequency) * radix_ + b.frequency);
        Positions positions;
        std::vector<Complex> results;
        for (int i = 0; i < radix; ++i) {
          positions.push_back(w_.Let("written", start + (first + i * (radix_ / radix)) * step));
          results.push_back({values[i].re.Column(lane), values[i].im.Column(lane)});
        }
        t_.sink(b.pass, positions, results);
      });
      ++lane;
    }
  }

  // Splits each transform of `length` into shorter ones. The first stage reads the pass's source,
  // and the last writes its sink.
  void Decimate(size_t stage, int length) {
    const int radix = radices_[stage];
    const int rest = length / radix;
    const bool first = stage == 0;
    const bool last = stage + 1 == radices_.size();
    const Member member = MemberOf(last ? t_.inner > 1 || span_ > 1 : first && strided());
    std::vector<Butterfly> list = first || last ? ButterfliesOf(member) : std::vector<Butterfly>();
    const auto wait = [&] {
      if (threads() == 1 || first) return;
      // dst may be src.
      if (stage == 1) writer::GlobalBarrier(w_);
      w_.Barrier();
    };
    // Without a loop, the roots can load while the work-group gathers at its barrier.
    const bool once = radix_ / radix <= lanes_;
    if (!once) wait();
    ForShare(member, radix_ / radix, first || last, [&](const Tile& index, const Tile& own) {
      const Tile offset = w_.Let("offset", first ? index : Remainder(index, rest));
      const Tile start = w_.Let("first", first  ? index
                                         : last ? DigitsReversed(index)
                                                : Quotient(index, rest) * length + offset);
      std::vector<Complex> roots(radix);
      for (int i = 1; i < radix && rest > 1; ++i)
        roots[i] = Twiddle(absl::StrCat("roots", length), radix, rest, i, offset);
      if (once) wait();
      w_.If(own, [&] {
        std::vector<Tile> places(radix);
        for (int i = 0; i < radix; ++i)
          places[i] = IndexOf(member, w_.Let("position", start + i * rest));
        std::vector<Complex> values = first ? Read(list, offset, radix) : std::vector<Complex>();
        for (int i = 0; i < radix && !first; ++i) values.push_back(Get(places[i]));
        values = Dft(w_, values);
        if (last) return WriteOut(list, index, values);
        for (int i = 0; i < radix; ++i)
          Set(places[i], i > 0 && rest > 1 ? Let(w_, values[i] * roots[i]) : values[i]);
      });
    });
    if (!list.empty()) sources_.merge(list[0].pass.sources);
  }

  // Where the stages leave a result.
  Tile DigitsReversed(Tile frequency) {
    Tile position = 0;
    for (int weight = radix_; const int radix : radices_) {
      weight /= radix;
      position = position + Remainder(frequency, radix) * weight;
      frequency = Quotient(frequency, radix);
    }
    return position;
  }

  Recipe& recipe_;
  const Transform& t_;
  const Schedule& s_;
  std::vector<int> radices_;
  int64_t span_;
  int radix_;
  int64_t butterflies_;  // In each line.
  int lanes_;
  int teams_;
  writer::LaunchWriter w_;
  writer::Array values_;
  Tile thread_;
  Tile sign_;  // The inverse is the conjugate of the transform of the conjugate.
  std::map<std::string, std::string> sources_;
};

}  // namespace

int LanesFor(int radix, const Schedule& s) {
  const std::vector<int> stages = EvenFactors(radix, MostRadix(s));
  const auto slots = [&](int own) {
    int64_t count = 0;
    for (const int stage : stages) count += RoundUp(radix / stage, radix / own) * stage;
    return count;
  };
  return radix / std::ranges::min(stages, {}, slots);
}

absl::StatusOr<Launch> WriteLocalPass(Recipe& recipe, const writer::Lowering& lowering,
                                      const Transform& t, int radix, int64_t span) {
  return LocalPass(recipe, lowering, t, radix, span).Write();
}

int64_t LocalBytes(const Schedule& s) {
  if (s.local == 0) return 0;
  return int64_t{8} * s.width * (Pitch(std::max(s.local, MostRadix(s) * s.threads)) + s.threads);
}

}  // namespace tessera::fft
