#include "conformance/conversation/joined_reply.h"

#include "backends/tensor/text.h"

namespace oipcheck::conformance {
namespace {

Status check_alike(std::span<const Tensor> first, std::span<const Tensor> later) {
  for (const Tensor& output : first) {
    const Tensor* other = find_named(later, output.name);
    if (other == nullptr)
      return invalid_argument("it lacks the output {} of the first rows", cite(output.name));
    if (other->datatype != output.datatype)
      return invalid_argument("its output {} is {}, and that of the first rows {}", cite(output.name),
                              name_of(other->datatype), name_of(output.datatype));
    if (output.bytes.size() + other->bytes.size() > kMaxMessageBytes)
      return invalid_argument("the rows of output {} come to more than the limit of {} GiB",
                              cite(output.name), kMaxMessageBytes >> 30);
  }
  if (later.size() != first.size()) return invalid_argument("it has more outputs than the first rows had");
  return {};
}

// Rows that are padded to another length each time, such as the embeddings of tokens, keep their last axis.
Shape joined_shape(const Shape& whole, const Shape& rows) {
  const auto count = static_cast<std::int64_t>(*element_count(whole) + *element_count(rows));
  if (whole.size() < 2 || rows.size() < 2) return {count};
  Shape shape = whole;
  const bool are_alike = std::ranges::equal(std::span(whole).subspan(1), std::span(rows).subspan(1));
  if (are_alike && !__builtin_add_overflow(whole[0], rows[0], shape.data())) return shape;
  if (whole.back() == rows.back() && whole.back() > 0) return {count / whole.back(), whole.back()};
  return {count};
}

void append_rows(const Tensor& rows, Tensor& whole) {
  whole.shape = joined_shape(whole.shape, rows.shape);
  whole.bytes += rows.bytes;
}

}  // namespace

Status join_reply(const transport::Reply& part, std::optional<transport::Reply>& joined) {
  if (!joined) {
    joined = {.status = part.status, .response = part.response, .asked = part.asked, .joined = true};
    return {};
  }
  std::vector<Tensor>& outputs = joined->response->outputs;
  OIP_TRY(check_alike(outputs, part.response->outputs));
  for (Tensor& output : outputs) append_rows(*find_named(part.response->outputs, output.name), output);
  joined->response->made_up = joined->response->made_up || part.response->made_up;
  return {};
}

}  // namespace oipcheck::conformance
