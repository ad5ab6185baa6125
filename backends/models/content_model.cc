#include "backends/models/content_model.h"

#include "backends/codecs/content_types.h"
#include "backends/tensor/text.h"

namespace oipcheck::backends {
namespace {

Result<Tensor> recode(ContentType type, Tensor input) {
  OIP_ASSIGN(Tensor value, decode_content(type, std::move(input)));
  value.parameters.clear();
  return encode_content(type, std::move(value));
}

Result<InferResponse> recode(const InferRequest& request) {
  std::optional<ContentType> whole = content_type_in(request.parameters);
  if (whole && !suits_a_request(*whole)) whole.reset();
  if (whole && request.inputs.size() != 1)
    return invalid_argument("a request of content type {} takes one input, not {}", name_of(*whole),
                            request.inputs.size());
  InferResponse response;
  for (const Tensor& input : request.inputs) {
    const std::optional<ContentType> own = content_type_in(input.parameters);
    if (whole && own && own != whole)
      return invalid_argument("input {} has the content type {}, but the request has {}", cite(input.name),
                              name_of(*own), name_of(*whole));
    const std::optional<ContentType> type = own ? own : whole;
    Result<Tensor> output =
        type ? recode(*type, input) : Tensor{input.name, input.datatype, input.shape, input.bytes};
    OIP_TRY(output.status().within("input " + cite(input.name)));
    response.outputs.push_back(*std::move(output));
  }
  if (whole) {
    response.parameters[kContentType] = name_of(*whole);
    response.outputs.front().name = "output-1";
  }
  return response;
}

}  // namespace

Responses recode_content(const ModelSpec& /*spec*/, const InferRequest& request, std::int64_t /*rows*/) {
  return {recode(request)};
}

}  // namespace oipcheck::backends
