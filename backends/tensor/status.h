#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

// A Status or a Result is how a function reports an error that its caller is to handle.
namespace oipcheck {

// The error classes that REST and gRPC can both express.
enum class Code : std::uint8_t { kOk, kInvalidArgument, kNotFound, kUnimplemented, kUnavailable, kInternal };

// Returns the name as fixtures spell it, such as "invalid_argument".
std::string_view name_of(Code code);

// Errors that Triton reports under another status than their class has.
enum class Cause : std::uint8_t {
  kOther,
  kMalformedField,
  kWrongTensor,
  kUnknownModel,
  kVersionIsNoNumber,
  kLongSequenceId,
  kAlreadyExists,
  kCancelled,
  kUnknownToTheModel,  // A Python model has given the code UNKNOWN.
  kRegionUnusable,
  kLoadFailed,
};

class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(Code code, std::string message) : code_(code), message_(std::move(message)) {}

  bool ok() const { return code_ == Code::kOk; }
  Code code() const { return code_; }
  Cause cause() const { return cause_; }
  const std::string& message() const { return message_; }

  // Returns the same error with "place: " in front. Success stays as it is.
  Status within(std::string_view place) const;
  // Returns the same error with a cause, unless it has one.
  Status because(Cause cause) const;

 private:
  Code code_ = Code::kOk;
  Cause cause_ = Cause::kOther;
  std::string message_;
};

template <typename... Args>
Status invalid_argument(fmt::format_string<Args...> format, Args&&... args) {
  return {Code::kInvalidArgument, fmt::format(format, std::forward<Args>(args)...)};
}

template <typename... Args>
Status not_found(fmt::format_string<Args...> format, Args&&... args) {
  return {Code::kNotFound, fmt::format(format, std::forward<Args>(args)...)};
}

template <typename... Args>
Status unimplemented(fmt::format_string<Args...> format, Args&&... args) {
  return {Code::kUnimplemented, fmt::format(format, std::forward<Args>(args)...)};
}

template <typename... Args>
Status unavailable(fmt::format_string<Args...> format, Args&&... args) {
  return {Code::kUnavailable, fmt::format(format, std::forward<Args>(args)...)};
}

template <typename... Args>
Status internal_error(fmt::format_string<Args...> format, Args&&... args) {
  return {Code::kInternal, fmt::format(format, std::forward<Args>(args)...)};
}

// A value, or the error that stands in its place. Reading the value of an error throws.
template <typename T>
class [[nodiscard]] Result {
 public:
  Result(T value) : value_(std::move(value)) {}
  Result(Status error) : status_(std::move(error)) {}

  bool ok() const { return value_.has_value(); }
  const Status& status() const { return status_; }

  T& operator*() & { return value_.value(); }
  const T& operator*() const& { return value_.value(); }
  T&& operator*() && { return std::move(value_).value(); }
  T* operator->() { return &value_.value(); }
  const T* operator->() const { return &value_.value(); }

 private:
  std::optional<T> value_;
  Status status_;
};

}  // namespace oipcheck

// Returns from the calling function if a Status is an error.
#define OIP_TRY(...)                                                                        \
  do {                                                                                      \
    if (::oipcheck::Status oip_status = (__VA_ARGS__); !oip_status.ok()) return oip_status; \
  } while (false)

// Moves a Result's value into `target`, which may be a declaration, or returns its error.
#define OIP_ASSIGN(target, ...) OIP_ASSIGN_VIA(OIP_PASTE(oip_result_, __LINE__), target, __VA_ARGS__)
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarations.
#define OIP_ASSIGN_VIA(result, target, ...) \
  auto result = (__VA_ARGS__);              \
  if (!result.ok()) return result.status(); \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define OIP_PASTE(left, right) OIP_PASTE_EXPANDED(left, right)
#define OIP_PASTE_EXPANDED(left, right) left##right
