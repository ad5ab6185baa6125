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

void append_rows(const Tensor& rows, Tensor& whole) {
  const bool rows_are_alike =
      !whole.shape.empty() && !rows.shape.empty() && !rows.bytes.empty() &&
      std::ranges::equal(std::span(whole.shape).subspan(1), std::span(rows.shape).subspan(1));
  if (rows_are_alike) {
    whole.shape[0] += rows.shape[0];
  } else {
    whole.shape = {static_cast<std::int64_t>(*element_count(whole.shape) + *element_count(rows.shape))};
  }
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
