// ---- The checks. ----

#include "conformance/repro/support/support.h"

enum { MOST_SHOWN = 8 };

static const size_t type_sizes[] = {1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4};

static double magnitude(double x) { return x < 0 ? -x : x; }

// It needs no libm.
static double square_root(double x) {
  double root = x > 1 ? x : 1;
  for (int i = 0; i < 600; ++i) root = (root + x / root) / 2;
  return root;
}

static double value_of(enum type type, uint64_t bits) {
  if (type == S8) return (int8_t)bits;
  if (type == S16) return (int16_t)bits;
  if (type == S32) return (int32_t)bits;
  if (type == S64) return (double)(int64_t)bits;
  if (type < F16) return (double)bits;
  if (type == F16) {
    const int exponent = (int)(bits >> 10 & 31), fraction = (int)(bits & 1023);
    double size = exponent == 0 ? fraction : (1024.0 + fraction) * (1U << exponent) / 2;
    if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
    return (bits & 0x8000 ? -size : size) * 0x1p-24;
  }
  const uint32_t word = (uint32_t)(type == BF16 ? bits << 16 : bits);
  float real = 0;
  memcpy(&real, &word, sizeof(real));
  return real;
}

static int64_t element_count(const struct tensor* tensor) {
  int64_t count = 1;
  for (int axis = 0; axis < tensor->rank; ++axis) count *= tensor->shape[axis];
  return count;
}

static size_t byte_of(const struct tensor* tensor, int64_t index) {
  int64_t element = 0;
  for (int axis = tensor->rank - 1; axis >= 0; index /= tensor->shape[axis--])
    element += index % tensor->shape[axis] * tensor->strides[axis];
  return tensor->first_byte + element * type_sizes[tensor->type];
}

static uint64_t bits_at(const struct tensor* tensor, const unsigned char* bytes, int64_t index) {
  uint64_t bits = 0;
  memcpy(&bits, bytes + byte_of(tensor, index), type_sizes[tensor->type]);
  return bits;
}

// Starts a line such as "dst[2,0] is 1.5 (0x3fc00000)".
static void show(const struct tensor* tensor, int64_t index, uint64_t bits) {
  printf("  %s[", tensor->name);
  int64_t inner = element_count(tensor);
  for (int axis = 0; axis < tensor->rank; ++axis) {
    inner /= tensor->shape[axis];
    printf("%s%lld", axis > 0 ? "," : "", (long long)(index / inner % tensor->shape[axis]));
  }
  printf("] is %.10g (0x%llx)", value_of(tensor->type, bits), (unsigned long long)bits);
}

// Kernels only ever add to a record, whose first word of three is its count.
void check_errors(int expected) {
  int raised = 0;
  for (struct memory* memory = memories; memory != NULL; memory = memory->next) {
    if (!memory->holds_error_records) continue;
    download(memory->handle);
    const unsigned char* before =
        memory->downloaded_before != NULL ? memory->downloaded_before : memory->uploaded;
    for (size_t byte = 0; byte < memory->size; byte += 12)
      raised |= memcmp(memory->downloaded + byte, before + byte, 4) != 0;
  }
  if (raised && !expected) fault("a kernel recorded an error, but its inputs are valid");
  if (!raised && expected) fault("no kernel recorded an error, but the inputs hold one");
}

static void compare_with_upload(const char* name, const char* what, const unsigned char* now,
                                const struct memory* memory) {
  size_t changed = 0;
  for (size_t byte = 0; byte < memory->size; ++byte) {
    if (now[byte] == memory->uploaded[byte] || ++changed > MOST_SHOWN) continue;
    printf("  byte %zu of %s's allocation is 0x%02x, but 0x%02x was uploaded\n", byte, name,
           now[byte], memory->uploaded[byte]);
  }
  if (changed > 0) fault("%s: %zu bytes %s were written", name, changed, what);
}

void check_unchanged(const char* name, cl_mem handle) {
  const struct memory* memory = download(handle);
  compare_with_upload(name, "of an input or its guards", memory->downloaded, memory);
}

void check_guards(const struct tensor* output) {
  const struct memory* memory = download(output->memory);
  // Kernels write whole pixels of a 2D image, with the lanes that pad its rows.
  const size_t unit = type_sizes[output->type] * (memory->image_region[0] > 0 ? 4 : 1);
  unsigned char* rest = memcpy(allocate(memory->size), memory->downloaded, memory->size);
  for (int64_t i = 0, count = element_count(output); i < count; ++i) {
    const size_t byte = byte_of(output, i) / unit * unit;
    memcpy(rest + byte, memory->uploaded + byte, unit);
  }
  compare_with_upload(output->name, "outside its elements", rest, memory);
  free(rest);
}

static int is_right(enum type type, double got, const struct expected* expected) {
  if (isnan(got)) return expected->also & NAN_OK;
  if (got == 0 && type >= F16) return expected->also & (signbit(got) ? MINUS_ZERO_OK : ZERO_OK);
  return expected->low <= got && got <= expected->high;
}

// Rounding to the output's type is no error, so half the way to the next float is taken off.
static double deviations(enum type type, uint64_t bits, const struct expected* expected) {
  const double got = value_of(type, bits), error = got - expected->exact;
  const int inwards = got != 0 && (error > 0) == (got > 0);
  const double spacing = magnitude(value_of(type, inwards ? bits - 1 : bits + 1) - got);
  const double excess = magnitude(error) - spacing / 2 - expected->rms_slack;
  return excess > 0 ? excess / expected->rms_unit : 0;
}

static void check_rms(const struct tensor* output, const unsigned char* bytes,
                      const struct expected* listed, size_t count, double bound) {
  double sum = 0, terms = 0;
  for (const struct expected* each = listed; each < listed + count; ++each) {
    if (each->rms_unit == 0) continue;
    const double d = deviations(output->type, bits_at(output, bytes, each->row_major_index), each);
    sum += d * d;
    ++terms;
  }
  if (sum <= bound * bound * terms) return;
  int shown = 0;
  for (const struct expected* each = listed; each < listed + count && shown < MOST_SHOWN; ++each) {
    const uint64_t bits = bits_at(output, bytes, each->row_major_index);
    if (each->rms_unit == 0 || deviations(output->type, bits, each) <= 1) continue;
    show(output, each->row_major_index, bits);
    printf(", expected %.10g with a typical error under %.3g\n", each->exact, each->rms_unit);
    ++shown;
  }
  fault("%s: the RMS error is %.3g times its bound", output->name,
        square_root(sum / terms) / bound);
}

// The listed elements are in ascending order.
void check_values(const struct tensor* output, const struct data* expected, double rms_bound,
                  int rest_finite) {
  const unsigned char* bytes = find(output->memory)->downloaded;
  struct expected* listed = expand(expected);
  const size_t count = expected->size / sizeof(struct expected);
  const int64_t elements = element_count(output);
  long long wrong = 0;
  size_t next = 0;
  for (int64_t i = 0; i < elements; ++i) {
    const struct expected* own =
        next < count && listed[next].row_major_index == i ? &listed[next++] : NULL;
    if (own == NULL && !rest_finite) continue;
    const uint64_t bits = bits_at(output, bytes, i);
    const double got = value_of(output->type, bits);
    if ((own != NULL ? is_right(output->type, got, own) : isfinite(got)) || ++wrong > MOST_SHOWN)
      continue;
    show(output, i, bits);
    if (own == NULL) printf(", expected a finite number");
    if (own != NULL) printf(", expected %.10g", own->exact);
    if (own != NULL && own->low < own->high) printf(" (%.10g to %.10g)", own->low, own->high);
    puts(bits == bits_at(output, find(output->memory)->uploaded, i)
             ? "; it is as it was before the run"
             : "");
  }
  if (wrong > 0)
    fault("%s: %lld of %lld elements are wrong", output->name, wrong, (long long)elements);
  if (rms_bound > 0) check_rms(output, bytes, listed, count, rms_bound);
  free(listed);
}

void check_same_bits_as_last_run(const struct tensor* output) {
  const struct memory* memory = find(output->memory);
  long long changed = 0;
  for (int64_t i = 0, count = element_count(output); i < count; ++i) {
    const uint64_t now = bits_at(output, memory->downloaded, i);
    const uint64_t before = bits_at(output, memory->downloaded_before, i);
    if (now == before || ++changed > MOST_SHOWN) continue;
    show(output, i, now);
    printf(", but was %.10g in the run before\n", value_of(output->type, before));
  }
  if (changed > 0)
    fault("%s: %lld elements are unwritten, or differ between two runs", output->name, changed);
}
