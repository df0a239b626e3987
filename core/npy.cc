#include "core/npy.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <sstream>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/float16.h"
#include "core/status.h"

namespace tessera {
namespace {

static_assert(std::endian::native == std::endian::little);

// Holds every element of every supported type exactly.
using Number = long double;
static_assert(std::numeric_limits<Number>::digits >= 64);

constexpr absl::string_view kMagic = "\x93NUMPY";
constexpr size_t kHeaderAlignment = 64;
constexpr size_t kMostHeaderBytes = 1 << 20;
constexpr int64_t kTooLarge = int64_t{1} << 59;  // Bytes, which widening may multiply by 8.
constexpr int64_t kChunkElements = 1 << 16;

struct ElementType {
  char kind = 'f';  // NumPy's letter: b, u, i or f.
  int bytes = 4;
  bool big_endian = false;
};

struct Header {
  ElementType type;
  bool fortran_order = false;
  Dims shape;
  uint64_t bytes = 0;  // The offset of the data in the file.
};

char KindOf(DataType dtype) {
  if (IsFloat(dtype)) return 'f';
  if (dtype == DataType::kBool) return 'b';
  return IsSigned(dtype) ? 'i' : 'u';
}

// Reads an unsigned integer of at most eight bytes.
uint64_t LoadBits(absl::string_view bytes, bool big_endian = false) {
  std::array<char, sizeof(uint64_t)> ordered = {};
  if (big_endian) {
    std::ranges::reverse_copy(bytes, ordered.begin());
  } else {
    std::ranges::copy(bytes, ordered.begin());
  }
  return std::bit_cast<uint64_t>(ordered);
}

// What follows `start`, up to the first of the characters in `ends`.
absl::StatusOr<absl::string_view> Field(absl::string_view header, absl::string_view start,
                                        absl::string_view ends) {
  const size_t at = header.find(start);
  const size_t end = at == header.npos ? at : header.find_first_of(ends, at + start.size());
  if (end == header.npos) return InvalidArgument("its header is damaged: it lacks ", start, "...");
  return header.substr(0, end).substr(at + start.size());
}

absl::StatusOr<ElementType> ParseElementType(absl::string_view descr) {
  absl::string_view code = descr;
  const bool big_endian = absl::StartsWith(code, ">");
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  for (const absl::string_view known :
       {"b1", "u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f2", "f4", "f8"}) {
    if (code == known) return ElementType{code[0], code[1] - '0', big_endian};
  }
  const char* what = "elements of an unknown type";
  switch (code.empty() ? '?' : code[0]) {
    case 'O':
      what = "pickled Python objects";
      break;
    case 'c':
      what = "complex numbers";
      break;
    case 'S':
    case 'U':
      what = "strings";
      break;
    case 'M':
    case 'm':
      what = "dates or durations";
      break;
    case 'V':
      what = "raw bytes, as NumPy saves bfloat16 too";
      break;
    case 'f':
      what = "long doubles, whose format differs between machines";
      break;
    default:
      break;
  }
  return InvalidArgument("it holds ", what, " ('", descr,
                         "'); save booleans, integers or floats, as with astype('float32')");
}

absl::StatusOr<Header> ParseHeader(absl::string_view raw) {
  const std::string text = absl::StrReplaceAll(raw, {{" ", ""}, {"\"", "'"}});
  if (absl::StrContains(text, "'descr':[")) {
    return InvalidArgument("it holds a structured array; save one of its fields");
  }
  Header header;
  TESSERA_ASSIGN_OR_RETURN(const absl::string_view descr, Field(text, "'descr':'", "'"));
  TESSERA_ASSIGN_OR_RETURN(header.type, ParseElementType(descr));
  TESSERA_ASSIGN_OR_RETURN(const absl::string_view order, Field(text, "'fortran_order':", ",}"));
  if (order != "True" && order != "False") {
    return InvalidArgument("its header is damaged: fortran_order is '", order, "'");
  }
  header.fortran_order = order == "True";
  TESSERA_ASSIGN_OR_RETURN(const absl::string_view shape, Field(text, "'shape':(", ")"));
  for (const absl::string_view size : absl::StrSplit(shape, ',', absl::SkipEmpty())) {
    // Python 2 wrote long integers with an L.
    if (!absl::SimpleAtoi(absl::StripSuffix(size, "L"), &header.shape.emplace_back()) ||
        header.shape.back() < 0) {
      return InvalidArgument("its header is damaged: the shape is (", shape, ")");
    }
  }
  return header;
}

// Reads `count` bytes, or fewer if the file ends first.
std::string Take(std::istream& file, size_t count) {
  std::string bytes(count, '\0');
  bytes.resize(file.read(bytes.data(), static_cast<std::streamsize>(count)).gcount());
  return bytes;
}

// Reads the header, and leaves `file` at the start of the data.
absl::StatusOr<Header> TakeHeader(std::istream& file) {
  const std::string magic = Take(file, kMagic.size());
  if (absl::StartsWith(magic, "PK")) {
    return InvalidArgument("it is a zip archive, such as .npz; save one array with numpy.save");
  }
  if (magic.empty()) return InvalidArgument("it is empty");
  if (magic != kMagic) return InvalidArgument("it is not a .npy file");
  absl::Status truncated = InvalidArgument("it is truncated within its header");
  const uint64_t version = LoadBits(Take(file, 2).substr(0, 1));
  if (!file) return truncated;
  if (version < 1 || version > 3) {
    return InvalidArgument("it has format version ", version, "; only 1 to 3 are known");
  }
  const size_t length_bytes = version == 1 ? 2 : 4;
  const uint64_t length = LoadBits(Take(file, length_bytes));
  if (length > kMostHeaderBytes)
    return InvalidArgument("its header is damaged: its length is ", length, " bytes");
  const std::string text = Take(file, length);
  if (!file) return truncated;
  TESSERA_ASSIGN_OR_RETURN(Header header, ParseHeader(text));
  header.bytes = kMagic.size() + 2 + length_bytes + length;
  return header;
}

absl::Status CheckSize(const Header& header, std::optional<uint64_t> data_bytes) {
  int64_t bytes = header.type.bytes;
  for (const int64_t size : header.shape) {
    // An empty array's strides must not overflow either.
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes) || bytes >= kTooLarge) {
      return InvalidArgument("its shape, ", FormatDims(header.shape), ", is too large");
    }
  }
  const size_t needed = std::ranges::count(header.shape, 0) > 0 ? 0 : bytes;
  if (data_bytes.value_or(needed) == needed) return absl::OkStatus();
  return InvalidArgument(
      *data_bytes < needed ? "it is truncated" : "it holds more than one array's data",
      ": the shape ", FormatDims(header.shape), " needs ", needed, " bytes, but there are ",
      *data_bytes);
}

Number Decode(absl::string_view bytes, const ElementType& type) {
  const uint64_t bits = LoadBits(bytes, type.big_endian);
  const int unused = 64 - 8 * type.bytes;
  if (type.kind == 'b') return bits != 0 ? 1 : 0;
  if (type.kind == 'u') return bits;
  if (type.kind == 'i') return static_cast<int64_t>(bits << unused) >> unused;
  if (type.bytes == 2) return HalfToFloat(static_cast<uint16_t>(bits));
  if (type.bytes == 4) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  return std::bit_cast<double>(bits);
}

// False if the value does not fit.
bool Store(Number value, bool may_round, HostTensor& tensor, int64_t index) {
  const DataType dtype = tensor.dtype();
  if (IsFloat(dtype)) {
    tensor.Set(index, static_cast<double>(value));
    const double stored = tensor.Get(index);
    return may_round ? std::isinf(stored) == std::isinf(value) : stored == value;
  }
  const int bytes = SizeOf(dtype);
  const int digits = dtype == DataType::kBool ? 1 : 8 * bytes - (IsSigned(dtype) ? 1 : 0);
  const Number end = std::ldexp(Number{1}, digits);
  if (value != std::trunc(value) || value >= end || value < (IsSigned(dtype) ? -end : 0))
    return false;
  const uint64_t bits =
      value < 0 ? static_cast<uint64_t>(static_cast<int64_t>(value)) : static_cast<uint64_t>(value);
  std::memcpy(&tensor.bytes()[index * bytes], &bits, bytes);
  return true;
}

// The row-major index of the element that comes at `position` in column-major order.
int64_t RowMajorIndex(const TensorInfo& info, int64_t position) {
  int64_t index = 0;
  for (int axis = 0; axis < info.rank(); ++axis) {
    index += position % info.dim(axis) * info.stride(axis);
    position /= info.dim(axis);
  }
  return index;
}

std::string FormatAsStored(const HostTensor& tensor) {
  const int bytes = SizeOf(tensor.dtype());
  std::string header =
      absl::StrFormat("{'descr': '%c%c%d', 'fortran_order': False, 'shape': (%s%s), }",
                      bytes == 1 ? '|' : '<', KindOf(tensor.dtype()), bytes,
                      absl::StrJoin(tensor.shape(), ", "), tensor.shape().size() == 1 ? "," : "");
  while ((kMagic.size() + 4 + header.size() + 1) % kHeaderAlignment != 0) header += ' ';
  header += '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(header.size() % 256),
                                          static_cast<char>(header.size() / 256)};
  return absl::StrCat(kMagic, version_and_length, header,
                      absl::string_view(reinterpret_cast<const char*>(tensor.bytes().data()),
                                        tensor.bytes().size()));
}

// Returns the number of bytes that it read, which is too few if the file ends first.
absl::StatusOr<uint64_t> ReadElements(std::istream& file, const Header& header,
                                      HostTensor& tensor) {
  const ElementType& type = header.type;
  const DataType dtype = tensor.dtype();
  if (type.kind == KindOf(dtype) && type.bytes == SizeOf(dtype) && !type.big_endian &&
      !header.fortran_order && dtype != DataType::kBF16 && dtype != DataType::kBool) {
    return file.read(reinterpret_cast<char*>(tensor.bytes().data()), std::ssize(tensor.bytes()))
        .gcount();
  }
  const int64_t elements = tensor.elements();
  for (int64_t first = 0; first < elements; first += kChunkElements) {
    const int64_t count = std::min(kChunkElements, elements - first);
    const std::string chunk = Take(file, count * type.bytes);
    if (!file) return first * type.bytes + chunk.size();
    for (int64_t i = 0; i < count; ++i) {
      const Number value =
          Decode(absl::string_view(chunk).substr(i * type.bytes, type.bytes), type);
      const int64_t index =
          header.fortran_order ? RowMajorIndex(tensor.info(), first + i) : first + i;
      if (!Store(value, type.kind == 'f', tensor, index)) {
        return InvalidArgument("element ", index, " is ",
                               absl::StrFormat("%.*g", type.kind == 'f' ? 9 : 20, value),
                               ", which ", NameOf(dtype), " cannot hold");
      }
    }
  }
  return elements * type.bytes;
}

}  // namespace

absl::StatusOr<HostTensor> ReadNpy(std::istream& file, std::optional<uint64_t> size,
                                   DataType dtype) {
  TESSERA_ASSIGN_OR_RETURN(const Header header, TakeHeader(file));
  if (size) *size -= header.bytes;
  TESSERA_RETURN_IF_ERROR(CheckSize(header, size));
  HostTensor tensor(dtype, header.shape);
  TESSERA_ASSIGN_OR_RETURN(const uint64_t read, ReadElements(file, header, tensor));
  TESSERA_RETURN_IF_ERROR(CheckSize(header, read + Take(file, kChunkElements).size()));
  return tensor;
}

absl::StatusOr<NpyInfo> ReadNpyInfo(std::istream& file) {
  TESSERA_ASSIGN_OR_RETURN(const Header header, TakeHeader(file));
  const auto [kind, bytes, big_endian] = header.type;
  if (kind == 'b') return NpyInfo{DataType::kBool, header.shape};
  if (kind == 'f' && bytes == 8) return NpyInfo{std::nullopt, header.shape};
  TESSERA_ASSIGN_OR_RETURN(const DataType dtype, ParseDataType(absl::StrFormat(
                                                     "%c%d", kind == 'i' ? 's' : kind, 8 * bytes)));
  return NpyInfo{dtype, header.shape};
}

absl::StatusOr<HostTensor> ParseNpy(absl::string_view file, DataType dtype) {
  std::istringstream stream{std::string(file)};
  return ReadNpy(stream, file.size(), dtype);
}

std::string FormatNpy(const HostTensor& tensor) {
  if (tensor.dtype() != DataType::kBF16) return FormatAsStored(tensor);
  HostTensor wide(DataType::kF32, tensor.shape());
  for (int64_t i = 0; i < tensor.elements(); ++i) wide.Set(i, tensor.Get(i));
  return FormatAsStored(wide);
}

}  // namespace tessera
