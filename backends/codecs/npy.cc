#include "backends/codecs/npy.h"

#include <fmt/ranges.h>
#include <sys/mman.h>
#include <utf8.h>

#include <algorithm>
#include <numeric>

#include "backends/tensor/messages.h"
#include "backends/tensor/text.h"
#include "backends/tensor/transpose.h"

namespace oipcheck {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

struct Header {
  DataType datatype = DataType::kBytes;
  std::size_t item_size = 0;
  std::size_t unit_size = 1;  // The byte order applies to units of this size.
  bool big_endian = false;
  bool unicode = false;
  bool fortran_order = false;
  Shape shape;
};

std::string_view skip(std::string_view text, std::string_view letters) {
  return text.substr(std::min(text.find_first_not_of(letters), text.size()));
}

// Returns the rest of the header, a Python dict literal, from the value of `key` on.
Result<std::string_view> value_of(std::string_view dict, std::string_view key) {
  const std::size_t at = dict.find(key);
  if (at == std::string_view::npos) return invalid_argument("the header has no '{}'", key);
  return skip(dict.substr(std::min(at + key.size() + 1, dict.size())), ": ");
}

Status read_descr(std::string_view value, Header& header) {
  if (value.starts_with('[')) return invalid_argument("structured arrays have no protocol datatype");
  const std::string_view unquoted = skip(value, "'\"");
  const std::string_view descr = unquoted.substr(0, unquoted.find_first_of("'\""));
  header.big_endian = descr.starts_with('>');
  const std::string_view code = skip(descr, "<>|=");
  if (code.starts_with('O')) {
    return invalid_argument(
        "object arrays are pickled, and unpickling runs code; save strings with dtype S or U");
  }
  const std::size_t size = code.empty() ? 0 : parse_number<std::uint32_t>(code.substr(1)).value_or(0);
  if (size > 0 && (code[0] == 'S' || code[0] == 'U')) {
    header.unicode = code[0] == 'U';
    header.unit_size = header.unicode ? sizeof(char32_t) : 1;
    header.item_size = size * header.unit_size;
    return {};
  }
  static const std::map<char, std::string_view> kFamilies{{'i', "INT"}, {'u', "UINT"}, {'f', "FP"}};
  std::optional<DataType> datatype;
  if (code == "b1") datatype = DataType::kBool;
  if (size > 0 && kFamilies.contains(code[0]))
    datatype = parse_datatype(fmt::format("{}{}", kFamilies.at(code[0]), size * 8));
  if (!datatype) return invalid_argument("dtype {} has no protocol datatype", cite(descr));
  header.datatype = *datatype;
  header.item_size = header.unit_size = size;
  return {};
}

Result<Shape> read_shape(std::string_view value) {
  const std::size_t close = value.find(')');
  if (!value.starts_with('(') || close == std::string_view::npos)
    return invalid_argument("the header's shape is not a tuple");
  Shape shape;
  // Python 2 wrote an L after each size.
  for (auto rest = skip(value.substr(1, close - 1), " "); !rest.empty();) {
    const std::string_view digits = rest.substr(0, rest.find_first_of(", L"));
    const auto size = parse_number<std::int64_t>(digits);
    if (!size) return invalid_argument("the header's shape holds {}", cite(rest));
    shape.push_back(*size);
    rest = skip(rest.substr(digits.size()), ", L");
  }
  return shape;
}

// Removes the header from `file`.
Result<Header> take_header(std::string_view& file) {
  if (file.starts_with("PK")) return invalid_argument("this is a zip or .npz archive, not a .npy file");
  if (file.empty()) return invalid_argument("the file is empty");
  if (!file.starts_with(kMagic))
    return invalid_argument("not a .npy file: it does not start with \\x93NUMPY");
  constexpr std::size_t kLengthOffset = kMagic.size() + 2;
  if (file.size() < kLengthOffset + sizeof(std::uint32_t)) return invalid_argument("the header is cut off");
  const int version = static_cast<unsigned char>(file[kMagic.size()]);
  if (version < 1 || version > 3)
    return invalid_argument(".npy version {} is not one of 1, 2 and 3", version);
  file.remove_prefix(kLengthOffset);
  const std::size_t length = version == 1 ? load<std::uint16_t>(file) : load<std::uint32_t>(file);
  file.remove_prefix(version == 1 ? sizeof(std::uint16_t) : sizeof(std::uint32_t));
  if (length > file.size()) return invalid_argument("the header is cut off");
  const std::string_view dict = file.substr(0, length);
  file.remove_prefix(length);

  Header header;
  OIP_ASSIGN(const std::string_view descr, value_of(dict, "descr"));
  OIP_TRY(read_descr(descr, header));
  OIP_ASSIGN(const std::string_view order, value_of(dict, "fortran_order"));
  header.fortran_order = order.starts_with("True");
  if (!header.fortran_order && !order.starts_with("False"))
    return invalid_argument("the header's fortran_order is not True or False");
  OIP_ASSIGN(const std::string_view shape, value_of(dict, "shape"));
  OIP_ASSIGN(header.shape, read_shape(shape));
  return header;
}

// Copies into huge pages where it can, since faulting in small ones takes longer than the copy.
std::string copy_of(std::string_view data) {
  constexpr std::size_t kHugePage = std::size_t{2} << 20;
  std::string copy;
  copy.reserve(data.size());
  void* start = copy.data();
  if (std::size_t space = data.size(); std::align(kHugePage, kHugePage, start, space) != nullptr)
    madvise(start, space, MADV_HUGEPAGE);
  return std::move(copy.append(data));
}

template <typename Unit>
void swap_units(std::string& bytes) {
  for (char* unit = bytes.data(); unit != std::to_address(bytes.end()); unit += sizeof(Unit)) {
    const auto swapped =
        static_cast<Unit>(__builtin_bswap64(load<Unit>({unit, sizeof(Unit)})) >> (64 - 8 * sizeof(Unit)));
    std::memcpy(unit, &swapped, sizeof(Unit));
  }
}

void to_little_endian(std::string& bytes, std::size_t unit_size) {
  if (unit_size == 2) swap_units<std::uint16_t>(bytes);
  if (unit_size == 4) swap_units<std::uint32_t>(bytes);
  if (unit_size == 8) swap_units<std::uint64_t>(bytes);
}

Result<std::string> to_utf8(std::string_view utf32) {
  std::string text;
  try {
    for (; !utf32.empty(); utf32.remove_prefix(sizeof(char32_t)))
      utf8::append(load<std::uint32_t>(utf32), std::back_inserter(text));
  } catch (const utf8::invalid_code_point& error) {
    return invalid_argument("a string holds U+{:X}, which UTF-8 cannot encode", error.code_point());
  }
  return text;
}

Result<std::string> frame_strings(std::string_view items, const Header& header, bool padded) {
  std::string bytes;
  for (; !items.empty(); items.remove_prefix(header.item_size)) {
    std::string element(items.substr(0, header.item_size));
    if (header.unicode) {
      OIP_ASSIGN(element, to_utf8(element));
    }
    if (!padded) element.resize(element.find_last_not_of('\0') + 1);
    OIP_TRY(append_bytes_element(element, bytes));
  }
  return bytes;
}

// Writes a header of version 1. NumPy leaves room for the first size to grow, and starts the data on a
// multiple of 64.
std::string write_header(std::string_view descr, const Shape& shape) {
  constexpr std::size_t kGrowthDigits = 21;
  constexpr std::size_t kAlignment = 64;
  std::string dict = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}", descr,
                                 fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  if (!shape.empty()) dict.append(kGrowthDigits - std::to_string(shape.front()).size(), ' ');
  std::string header = std::string(kMagic) + '\1' + '\0';
  const std::size_t unpadded_bytes = header.size() + sizeof(std::uint16_t) + dict.size() + 1;
  dict.append(kAlignment - unpadded_bytes % kAlignment, ' ');
  dict += '\n';
  store(static_cast<std::uint16_t>(dict.size()), header);
  return header + dict;
}

}  // namespace

bool starts_like_npy(std::string_view file) { return file.starts_with(kMagic); }

Result<Tensor> decode_npy(std::string_view file, Padding padding) {
  OIP_ASSIGN(const Header header, take_header(file));
  OIP_ASSIGN(const std::size_t count, element_count(header.shape));
  if (file.size() % header.item_size != 0 || file.size() / header.item_size != count) {
    return invalid_argument("shape {} needs {} of {}, but {} follow the header", format_shape(header.shape),
                            count_of(count, "element"), count_of(header.item_size, "byte"),
                            count_of(file.size(), "byte"));
  }
  Tensor tensor{.datatype = header.datatype, .shape = header.shape, .bytes = copy_of(file)};
  if (header.big_endian) to_little_endian(tensor.bytes, header.unit_size);
  if (header.datatype == DataType::kBytes) {
    tensor.packed = padding == Padding::kKeepAndPack && !header.unicode;
    OIP_ASSIGN(tensor.bytes, frame_strings(tensor.bytes, header, tensor.packed));
  }
  if (header.fortran_order) {
    Shape reversed_axes(tensor.shape.size());
    std::iota(reversed_axes.rbegin(), reversed_axes.rend(), 0);
    std::ranges::reverse(tensor.shape);
    tensor = *transpose(tensor, reversed_axes);
  }
  OIP_TRY(check_layout(tensor.datatype, tensor.shape, tensor.bytes));
  return tensor;
}

Result<std::string> encode_npy(const Tensor& tensor) {
  if (tensor.datatype == DataType::kBf16) return invalid_argument("NumPy has no dtype for BF16");
  if (tensor.datatype != DataType::kBytes) {
    const std::size_t size = element_size(tensor.datatype);
    const char kind = is_float(tensor.datatype) ? 'f' : to_lower(name_of(tensor.datatype)).front();
    return write_header(fmt::format("{}{}{}", size == 1 ? '|' : '<', kind, size), tensor.shape) +
           tensor.bytes;
  }
  std::size_t width = 1;
  for (ElementCursor cursor(tensor); !cursor.done();) {
    const std::string_view element = cursor.next();
    if (element.ends_with('\0') && !tensor.packed)
      return invalid_argument("NumPy would drop the NUL at the end of {}", cite(element));
    width = std::max(width, element.size());
  }
  if (*element_count(tensor.shape) > kMaxMessageBytes / width)
    return invalid_argument("padded to {} bytes each, the strings are over the limit of {} GiB", width,
                            kMaxMessageBytes >> 30);
  std::string file = write_header(fmt::format("|S{}", width), tensor.shape);
  for (ElementCursor cursor(tensor); !cursor.done();) {
    const std::string_view element = cursor.next();
    file.append(element).append(width - element.size(), '\0');
  }
  return file;
}

}  // namespace oipcheck
