#include "backends/tensor/datatype.h"

namespace oipcheck {
namespace {

struct Traits {
  std::string_view name;
  std::size_t size;
};

constexpr std::array<Traits, kDataTypes.size()> kTraits{{{"BOOL", 1},
                                                         {"UINT8", 1},
                                                         {"UINT16", 2},
                                                         {"UINT32", 4},
                                                         {"UINT64", 8},
                                                         {"INT8", 1},
                                                         {"INT16", 2},
                                                         {"INT32", 4},
                                                         {"INT64", 8},
                                                         {"FP16", 2},
                                                         {"FP32", 4},
                                                         {"FP64", 8},
                                                         {"BYTES", 0},
                                                         {"BF16", 2}}};

}  // namespace

std::string_view name_of(DataType datatype) { return kTraits.at(static_cast<std::size_t>(datatype)).name; }

std::optional<DataType> parse_datatype(std::string_view name) {
  for (const DataType datatype : kDataTypes) {
    if (name_of(datatype) == name) return datatype;
  }
  return std::nullopt;
}

std::size_t element_size(DataType datatype) { return kTraits.at(static_cast<std::size_t>(datatype)).size; }

bool is_integer(DataType datatype) { return datatype >= DataType::kUint8 && datatype <= DataType::kInt64; }

bool is_float(DataType datatype) {
  return (datatype >= DataType::kFp16 && datatype <= DataType::kFp64) || datatype == DataType::kBf16;
}

}  // namespace oipcheck
