#include "cl/ops/fft/fft_kernels.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <utility>

#include "cl/kernels/contraction/matrix_access.h"
#include "cl/kernels/recipes.h"
#include "cl/ops/fft/local_pass.h"
#include "cl/writer/divisor.h"
#include "core/math.h"
#include "core/status.h"

namespace tessera::fft {
namespace {

using contraction::AxisDigits;
using contraction::Bounds;
using contraction::MatrixAccess;
using contraction::Span;
using writer::Tile;
using Values = std::vector<Complex>;

constexpr int kThreads = 128;
constexpr int kMostInRegisters = 16;
// In roundings: a product with a factor that was rounded itself, real or complex.
constexpr double kOfScale = 2;
constexpr double kOfTwiddle = 3;

bool IsSmooth(int64_t length) { return ProductOf(PrimeFactors(length)) == length; }

// Of Bluestein's circular convolution.
int64_t PaddedLength(int64_t length) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * length - 1)));
}

// The radix of each pass. Even a length of 1 needs a pass, to move the values.
std::vector<int> Radices(int64_t length) {
  std::vector<int> radices;
  for (const int radix : {16, 8, 7, 5, 4, 3, 2}) {
    for (; length % radix == 0; length /= radix) radices.push_back(radix);
  }
  return radices.empty() ? std::vector{1} : radices;
}

std::vector<int> Passes(const Transform& t) {
  const Schedule& s = t.schedule;
  const bool whole_lines = t.inner == 1 && t.length <= s.local;
  const int most = whole_lines ? s.local : s.local / kLeastStridedTeams;
  return most <= kMostInRegisters ? Radices(t.length) : EvenFactors(t.length, most);
}

// Some values of one line of a complex tensor.
struct Line {
  MatrixAccess access;
  Span positions;
  Span parts;
};

Line LineOf(Pass& pass, const std::string& name, const TensorView& tensor, int axis,
            const Positions& positions, Access access) {
  using enum contraction::Index;
  pass.sources[name] = tensor.source;
  const TensorInfo& info = tensor.info;
  const contraction::MatrixView view = contraction::MatrixView{
      {name, info},
      {AxisDigits(info, 0, axis), AxisDigits(info, axis, axis + 1),
       AxisDigits(info, axis + 1,
                  info.rank())}}.Simplified();
  Line line{{pass.w, view, access}};
  const contraction::Cursor start = line.access.Matrix(pass.outer);
  for (const Tile& position : positions) {
    line.positions.cursors.push_back(line.access.At(kRow, position, Bounds::kTrust, 1, start));
  }
  const auto parts = static_cast<int>(info.dim(-1));
  line.parts = line.access.SpanAt(kColumn, pass.inner * parts, parts, view.RunAlong(kColumn, parts),
                                  Bounds::kTrust);
  return line;
}

// Joins transforms of length `span`, `radix` at a time.
absl::StatusOr<Launch> WritePass(Recipe& recipe, const writer::Lowering& lowering,
                                 const Transform& t, int radix, int64_t span) {
  writer::LaunchWriter w("fft_pass", lowering);
  const int64_t butterflies = t.length / radix;
  const auto [rest, inner] = writer::Divisor(w, "inner", t.inner).Divide(w.WindowCoordinate(0));
  const auto [outer, butterfly] = writer::Divisor(w, "butterflies", butterflies).Divide(rest);
  const Tile frequency =
      span == 1 ? 0 : writer::Divisor(w, "span", span).Divide(butterfly).remainder;
  const Tile read_step = w.IntScalar("butterflies", butterflies);
  const Tile write_step = span == 1 ? 1 : w.IntScalar("span", span);
  const Tile first_written = w.Let("first_written", (butterfly - frequency) * radix + frequency);
  Positions read;
  Positions written;
  for (int i = 0; i < radix; ++i) {
    read.push_back(w.Let("read", butterfly + read_step * i));
    written.push_back(w.Let("written", first_written + write_step * i));
  }

  // The inverse is the conjugate of the transform of the conjugate, so both share a program.
  const bool divides = t.inverse && span * radix == t.length;
  const Tile sign = w.Scalar("imaginary_sign", DataType::kF32, t.inverse ? -1.0 : 1.0);
  const Tile scale =
      w.Scalar("scale", DataType::kF32, divides ? 1 / static_cast<double>(t.length) : 1.0);
  Pass pass{w, outer, inner};
  Values values = t.source(pass, read);
  for (Complex& z : values) z = Let(w, {z.re, z.im * sign});
  if (span > 1) {
    const TensorView table = AddTwiddles(recipe, radix, span);
    pass.sources["twiddles"] = table.source;
    const writer::TensorArgument twiddles = w.Tensor({"twiddles", table.info}, Access::kRead);
    for (int i = 1; i < radix; ++i) {
      const Tile root = w.Let("root", twiddles.Load(twiddles.AddressOf({i, frequency, 0}), 2, 2));
      values[i] = Let(w, values[i] * Complex{root.Column(0), root.Column(1)});
    }
  }
  values = Dft(w, values);
  for (Complex& z : values) z = Let(w, {z.re * scale, z.im * (sign * scale)});
  t.sink(pass, written, values);

  TESSERA_ASSIGN_OR_RETURN(
      Launch launch,
      w.FinishLaunch(Window::Of({t.outer * butterflies * t.inner}), {{kThreads, 1, 1}}));
  for (const auto& [name, source] : pass.sources) launch.tensors.at(name).source = source;
  if (t.constant) launch.phase = Launch::Phase::kBind;
  return launch;
}

// exp(-pi i t^2 / length), or its conjugate for the inverse. It is rounded from f64.
TensorView AddChirp(Recipe& recipe, const Transform& t) {
  TensorView table{t.name + "_chirp", {DataType::kF32, {t.length, 2}}};
  HostTensor values(DataType::kF32, table.info.shape);
  for (int64_t i = 0; i < t.length; ++i) {
    const double angle = Angle(i * i % (2 * t.length), 2 * t.length);
    values.Set(2 * i, std::cos(angle));
    values.Set(2 * i + 1, t.inverse ? std::sin(angle) : -std::sin(angle));
  }
  recipe.temporaries.push_back({table.source, table.info, true, std::move(values)});
  return table;
}

// From a table that all lines share. One pass may be both the first and the last, so the two need
// different names.
Values Factors(Pass& pass, const TensorView& table, const Positions& positions,
               const std::string& name = "factors") {
  pass.sources[name] = table.source;
  const writer::TensorArgument factors = pass.w.Tensor({name, table.info}, Access::kRead);
  Values values;
  for (const Tile& position : positions) {
    const Tile pair = pass.w.Let("factor", factors.Load(factors.AddressOf({position, 0}), 2, 2));
    values.push_back({pair.Column(0), pair.Column(1)});
  }
  return values;
}

// The values that `read` gives at the positions below `length`, and zeros at the others.
Source ZeroPadded(const Source& read, int64_t length) {
  return [=](Pass& pass, const Positions& positions) {
    const Tile last = pass.w.IntScalar("last", length - 1);
    Positions inside;
    for (const Tile& position : positions)
      inside.push_back(pass.w.Let("inside", Min(position, last)));
    Values values = read(pass, inside);
    for (size_t i = 0; i < values.size(); ++i) {
      const Tile past = positions[i] > last;
      values[i] = {Select(past, 0.0, values[i].re), Select(past, 0.0, values[i].im)};
    }
    return values;
  };
}

Source Multiplied(const Source& read, const TensorView& table) {
  return [=](Pass& pass, const Positions& positions) {
    Values values = read(pass, positions);
    const Values factors = Factors(pass, table, positions);
    for (size_t i = 0; i < values.size(); ++i) values[i] = Let(pass.w, values[i] * factors[i]);
    return values;
  };
}

// The transform of the chirp's conjugate, which runs both ways from 0. It is computed at bind time.
absl::StatusOr<TensorView> AddChirpSpectrum(Recipe& recipe, const writer::Lowering& lowering,
                                            const Transform& t, const TensorView& chirp) {
  const int64_t padded = PaddedLength(t.length);
  TensorView spectrum{t.name + "_filter", {DataType::kF32, {padded, 2}}};
  recipe.temporaries.push_back({spectrum.source, spectrum.info, true});
  const Source one_way = ZeroPadded(
      [=](Pass& pass, const Positions& positions) { return Factors(pass, chirp, positions); },
      t.length);
  const auto both_ways = [=](Pass& pass, const Positions& positions) {
    const Tile end = pass.w.IntScalar("padded", padded);
    Positions distances;
    for (const Tile& at : positions) distances.push_back(pass.w.Let("distance", Min(at, end - at)));
    Values values = one_way(pass, distances);
    for (Complex& z : values) z.im = -z.im;
    return values;
  };
  TESSERA_RETURN_IF_ERROR(
      Add(recipe, lowering,
          {.name = spectrum.source,
           .length = padded,
           .constant = true,
           .source = both_ways,
           .sink = WriteTo({spectrum.source, {DataType::kF32, {1, padded, 1, 2}}}, 1)}));
  return spectrum;
}

absl::Status AddBluestein(Recipe& recipe, const writer::Lowering& lowering, Transform t) {
  absl::StrAppend(&t.name, "_padded", recipe.temporaries.size());
  const Dims shape = {t.outer, PaddedLength(t.length), t.inner, 2};
  if (SaturatingProduct(shape) >= kDimensionLimit) {
    return Unimplemented("a length of ", t.length, " is padded to ", shape[1],
                         ", and the real and imaginary parts then number 2^31 or more");
  }
  const TensorView chirp = AddChirp(recipe, t);
  TESSERA_ASSIGN_OR_RETURN(const TensorView filter, AddChirpSpectrum(recipe, lowering, t, chirp));
  const TensorView spectrum{t.name + "_spectrum", {DataType::kF32, shape}};
  recipe.temporaries.push_back({spectrum.source, spectrum.info, t.constant});

  Transform step = t;
  step.length = shape[1];
  step.inverse = false;
  step.source = ZeroPadded(Multiplied(t.source, chirp), t.length);
  step.sink = WriteTo(spectrum, 1);
  TESSERA_RETURN_IF_ERROR(Add(recipe, lowering, step));

  step.inverse = true;
  step.source = Multiplied(ReadFrom(spectrum, 1), filter);
  step.sink = [=](Pass& pass, const Positions& positions, const Values& values) {
    const Tile length = pass.w.IntScalar("length", t.length);
    const Tile scale = pass.w.Scalar("last_scale", DataType::kF32,
                                     t.inverse ? 1 / static_cast<double>(t.length) : 1.0);
    // The length is at most half of the padded one. All factors load before the first branch.
    Positions inside;
    for (size_t i = 0; 2 * i < positions.size(); ++i)
      inside.push_back(pass.w.Let("inside", Min(positions[i], length - 1)));
    const Values factors = Factors(pass, chirp, inside, "last_factors");
    for (size_t i = 0; i < inside.size(); ++i) {
      pass.w.If(positions[i] < length, [&] {
        const Complex z = values[i] * factors[i];
        t.sink(pass, {positions[i]}, {Let(pass.w, {z.re * scale, z.im * scale})});
      });
    }
  };
  return Add(recipe, lowering, step);
}

}  // namespace

Source ReadFrom(const TensorView& tensor, int axis) {
  return [=](Pass& pass, const Positions& positions) {
    const Line line = LineOf(pass, "input", tensor, axis, positions, Access::kRead);
    const Tile pairs =
        pass.w.Let("pairs", line.access.Load(line.positions, line.parts, DataType::kF32));
    Values values;
    for (int i = 0; i < std::ssize(positions); ++i) {
      values.push_back({pairs.At(i, 0), tensor.info.dim(-1) == 2 ? pairs.At(i, 1) : 0.0});
    }
    return values;
  };
}

Sink WriteTo(const TensorView& tensor, int axis) {
  return [=](Pass& pass, const Positions& positions, const Values& values) {
    const Line line = LineOf(pass, "output", tensor, axis, positions, Access::kWrite);
    std::vector<Tile> pairs;
    for (const Complex& z : values) pairs.push_back(Tile::JoinColumns({z.re, z.im}));
    line.access.Store(line.positions, line.parts,
                      Tile::JoinRows(pairs).Columns(0, static_cast<int>(tensor.info.dim(-1))));
  };
}

absl::Status Add(Recipe& recipe, const writer::Lowering& lowering, const Transform& transform) {
  if (!IsSmooth(transform.length)) return AddBluestein(recipe, lowering, transform);
  const std::vector<int> passes = Passes(transform);
  Transform step = transform;
  int64_t span = 1;
  for (size_t i = 0; i < passes.size(); span *= passes[i++]) {
    const bool last = i + 1 == passes.size();
    const TensorView between{absl::StrCat(step.name, "_pass", i % 2),
                             {DataType::kF32, {step.outer, step.length, step.inner, 2}}};
    if (!last && !HasTemporary(recipe, between)) {
      recipe.temporaries.push_back({between.source, between.info, step.constant});
    }
    step.sink = last ? transform.sink : WriteTo(between, 1);
    TESSERA_RETURN_IF_ERROR(
        Append(recipe, passes[i] <= kMostInRegisters
                           ? WritePass(recipe, lowering, step, passes[i], span)
                           : WriteLocalPass(recipe, lowering, step, passes[i], span)));
    step.source = ReadFrom(between, 1);
  }
  return absl::OkStatus();
}

int64_t TransformedLength(int64_t length) {
  return IsSmooth(length) ? length : PaddedLength(length);
}

// docs/reference/transforms.md derives these counts.
double Roundings(int64_t length) {
  if (!IsSmooth(length)) return 3 * (Roundings(PaddedLength(length)) + kOfTwiddle + 1);
  double roundings = kOfScale;
  for (const int p : PrimeFactors(length)) {
    roundings += kOfTwiddle + (p == 2 ? 1 : std::sqrt(2.0 * p) * (p + 5) / 2);
  }
  return roundings;
}

double WorstExcess(int64_t length) {
  if (IsSmooth(length)) return 1;
  return (2 * std::numbers::sqrt2 + 16 + 12 / std::sqrt(static_cast<double>(length))) / 3;
}

}  // namespace tessera::fft
