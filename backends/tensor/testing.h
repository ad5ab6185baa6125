#pragma once

#include <gmock/gmock.h>

#include <initializer_list>
#include <ostream>

#include "backends/tensor/tensor.h"
#include "backends/tensor/text.h"

// These helpers make tensors and match statuses. Only tests may include them.
namespace oipcheck {

inline std::string hex(std::string_view digits) { return *from_hex(digits); }

inline Tensor int32_tensor(std::string name, Shape shape, std::initializer_list<std::int32_t> values) {
  Tensor tensor{std::move(name), DataType::kInt32, std::move(shape)};
  for (const std::int32_t value : values) store(value, tensor.bytes);
  return tensor;
}

inline Status status_of(const Status& status) { return status; }

template <typename T>
Status status_of(const Result<T>& result) {
  return result.status();
}

// NOLINTBEGIN(readability-identifier-naming): GoogleTest's conventions.
MATCHER(IsOk, "") {
  *result_listener << status_of(arg).message();
  return status_of(arg).ok();
}

MATCHER_P(FailsWith, text, "") {
  *result_listener << (status_of(arg).ok() ? "which is ok" : status_of(arg).message());
  return !status_of(arg).ok() && status_of(arg).message().find(text) != std::string::npos;
}

inline void PrintTo(const Tensor& tensor, std::ostream* out) {
  *out << tensor.name << ' ' << name_of(tensor.datatype) << format_shape(tensor.shape) << ' '
       << to_hex(tensor.bytes);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace oipcheck
