#pragma once

#include <array>
#include <functional>
#include <list>
#include <optional>

#include "backends/tensor/tensor.h"

// A content type is MLServer's parameter on a tensor or a request. It says what Python value it stands
// for.
namespace oipcheck {

inline constexpr const char* kContentType = "content_type";

enum class ContentType : std::uint8_t { kNumpy, kString, kBase64, kDatetime };
inline constexpr auto kContentTypeNames =
    std::to_array<std::string_view>({"np", "str", "base64", "datetime"});

inline std::string name_of(ContentType type) {
  return std::string(kContentTypeNames.at(static_cast<std::size_t>(type)));
}

// Whether the type can also stand for a whole request, of one input.
inline bool suits_a_request(ContentType type) { return type <= ContentType::kString; }

// Returns nothing if the parameter is absent or names an unknown type.
std::optional<ContentType> content_type_in(const Parameters& parameters);

inline bool is_numpy(const Tensor& tensor) {
  return content_type_in(tensor.parameters) == ContentType::kNumpy;
}

// These turn a value into the tagged tensor that MLServer's codec sends for it, and back. What MLServer would
// lose or pass on undecoded is an error.
Result<Tensor> encode_content(ContentType type, Tensor value);
Result<Tensor> decode_content(ContentType type, Tensor tensor);

// Returns a packed tensor as it travels, with all its elements joined into one.
Tensor joined(const Tensor& packed);

// Keeps the joined forms of packed tensors alive, for an encoder that refers to bytes and does not copy them.
class JoinedTensors {
 public:
  // Returns the tensor itself, or its joined form if it is packed.
  const Tensor& as_sent(const Tensor& tensor) {
    if (!tensor.packed) return tensor;
    return tensors_.emplace_back(joined(tensor));
  }
  const Tensor& as_sent(Tensor&& temporary) = delete;

 private:
  std::list<Tensor> tensors_;
};

// Fills in the bytes of a tensor that is being decoded, and unpacks them if need be. `read` gets them from
// the message, and fails unless they have the given shape.
Status read_elements_into(Tensor& tensor, const std::function<Result<std::string>(const Shape&)>& read);

}  // namespace oipcheck
