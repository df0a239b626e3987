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

// The values that a work-item of a team takes.
constexpr int kShare = 16;

// Gaps spread the strides of every stage over the banks, or over a cache's sets.
int Pitch(int length) { return (length + length / 16 + length / 256) | 1; }
Tile WithGaps(const Tile& position) { return position + (position >> 4) + (position >> 8); }

class LocalPass {
 public:
  LocalPass(Recipe& recipe, const writer::Lowering& lowering, const Transform& t,
            const std::vector<int>& radices, int64_t span)
      : recipe_(recipe),
        t_(t),
        s_(t.schedule),
        radices_(radices),
        span_(span),
        radix_(static_cast<int>(ProductOf(radices))),
        butterflies_(t.length / radix_),
        lanes_(std::min<int>(s_.threads, std::bit_ceil<unsigned>(CeilDiv(radix_, kShare)))),
        teams_(s_.threads / lanes_),
        w_("fft_local_pass", lowering),
        values_(writer::Array::Local(w_, "values", DataType::kF32,
                                     int64_t{2} * teams_ * Pitch(radix_) * s_.width)),
        thread_(s_.threads > 1 ? KernelWriter::LocalId(0) : 0),
        sign_(w_.Scalar("imaginary_sign", DataType::kF32, t.inverse ? -1.0 : 1.0)) {}

  absl::StatusOr<Launch> Write() {
    w_.RequireLocalSize({s_.threads, 1, 1});
    ReadValues();
    // dst may be src.
    if (s_.threads > 1) writer::GlobalBarrier(w_);
    for (int length = radix_; const int radix : radices_) {
      if (s_.threads > 1) w_.Barrier();
      Decimate(length, radix);
      length /= radix;
    }
    if (s_.threads > 1) w_.Barrier();
    WriteValues();
    const int64_t groups = CeilDiv(count(), int64_t{teams_} * s_.width);
    TESSERA_ASSIGN_OR_RETURN(Launch launch, w_.FinishLaunch(Window::Of({groups * s_.threads})));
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
    const int unroll = unrolled && s_.threads > 1 ? std::min(rounds, kShare) : 1;
    w_.For("round", {.end = rounds, .unroll = unroll}, [&](const Tile& round) {
      const Tile index = w_.Let("wanted", round * lanes_ + member.lane);
      if (size % lanes_ == 0) return body(index, true);
      body(w_.Let("taken", Min(index, size - 1)), index < size);
    });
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

  void ReadValues() {
    const Member member = MemberOf(t_.inner > 1 || butterflies_ > 1);
    std::vector<Butterfly> list = ButterfliesOf(member);
    const Tile step = w_.IntScalar("butterflies", butterflies_);
    ForShare(member, radix_, /*unrolled=*/true, [&](const Tile& position, const Tile& own) {
      std::vector<Complex> given;
      std::vector<Complex> roots;
      for (Butterfly& b : list) {
        given.push_back(t_.source(b.pass, {w_.Let("read", b.number + position * step)})[0]);
        if (span_ > 1) roots.push_back(Twiddle("twiddles", radix_, span_, position, b.frequency));
      }
      Complex z = Joined(given);
      z = Let(w_, {z.re, z.im * sign_});
      if (span_ > 1) z = Let(w_, z * Joined(roots));
      w_.If(own, [&] { Set(IndexOf(member, position), z); });
    });
    sources_.merge(list[0].pass.sources);
  }

  // Splits each transform of `length` into `radix` shorter ones.
  void Decimate(int length, int radix) {
    const int rest = length / radix;
    const Member member = MemberOf(/*across=*/false);
    ForShare(member, radix_ / radix, /*unrolled=*/false, [&](const Tile& index, const Tile& own) {
      w_.If(own, [&] {
        const Tile offset = w_.Let("offset", Remainder(index, rest));
        const Tile first = w_.Let("first", Quotient(index, rest) * length + offset);
        std::vector<Tile> places;
        std::vector<Complex> values;
        for (int i = 0; i < radix; ++i) {
          places.push_back(IndexOf(member, w_.Let("position", first + i * rest)));
          values.push_back(Get(places.back()));
        }
        values = Dft(w_, values);
        for (int i = 0; i < radix; ++i) {
          if (i > 0 && rest > 1)
            values[i] = values[i] * Twiddle(absl::StrCat("roots", length), radix, rest, i, offset);
          Set(places[i], Let(w_, values[i]));
        }
      });
    });
  }

  Tile DigitsReversed(Tile frequency) {
    Tile position = 0;
    for (int weight = radix_; const int radix : radices_) {
      weight /= radix;
      position = position + (weight == 1 ? frequency : Remainder(frequency, radix)) * weight;
      frequency = Quotient(frequency, radix);
    }
    return w_.Let("position", position);
  }

  void WriteValues() {
    const Member member = MemberOf(t_.inner > 1 || span_ > 1);
    std::vector<Butterfly> list = ButterfliesOf(member);
    const bool divides = t_.inverse && span_ * radix_ == t_.length;
    const Tile scale =
        w_.Scalar("scale", DataType::kF32, divides ? 1 / static_cast<double>(t_.length) : 1.0);
    const Tile step = span_ == 1 ? 1 : w_.IntScalar("span", span_);
    ForShare(member, radix_, /*unrolled=*/true, [&](const Tile& result, const Tile& own) {
      Complex z = Get(IndexOf(member, DigitsReversed(result)));
      z = Let(w_, {z.re * scale, z.im * (sign_ * scale)});
      for (int i = 0; Butterfly& b : list) {
        w_.If(own && b.exists, [&] {
          const Tile first = (b.number - b.frequency) * radix_ + b.frequency;
          t_.sink(b.pass, {w_.Let("written", first + result * step)},
                  {{z.re.Column(i), z.im.Column(i)}});
        });
        ++i;
      }
    });
    sources_.merge(list[0].pass.sources);
  }

  Recipe& recipe_;
  const Transform& t_;
  const Schedule& s_;
  const std::vector<int>& radices_;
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

absl::StatusOr<Launch> WriteLocalPass(Recipe& recipe, const writer::Lowering& lowering,
                                      const Transform& t, const std::vector<int>& radices,
                                      int64_t span) {
  return LocalPass(recipe, lowering, t, radices, span).Write();
}

int64_t LocalBytes(const Schedule& s) {
  if (s.local == 0) return 0;
  return int64_t{8} * s.width * (Pitch(std::max(s.local, kShare * s.threads)) + s.threads);
}

}  // namespace tessera::fft
