#include "mocks/service/profile.h"

#include "backends/codecs/grpc_status.h"
#include "backends/codecs/rest_metadata.h"
#include "backends/tensor/extensions.h"

namespace oipcheck::mocks {
namespace {

WireStatus status_of(Code code) { return {http_status_of(code), grpc_status_of(code)}; }

WireStatus status_in_triton(const Status& error) {
  constexpr int kAlreadyExists = 6;
  switch (error.cause()) {
    case Cause::kMalformedField:
      return {500, grpc_status_of(error.code())};
    case Cause::kVersionIsNoNumber:
      return {404, grpc_status_of(Code::kInvalidArgument)};
    case Cause::kLongSequenceId:
      return status_of(Code::kUnimplemented);
    case Cause::kRegionTaken:
      return {400, kAlreadyExists};
    case Cause::kRegionUnusable:
    case Cause::kLoadFailed:
      return status_of(Code::kInternal);
    default:
      return status_of(error.code());
  }
}

}  // namespace

WireError wire_error(Profile profile, Action action, const Status& error) {
  if (profile == Profile::kClean) return {status_of(error.code()), error.message()};
  if (error.cause() != Cause::kUnknownModel) return {status_in_triton(error), error.message()};
  if (action == Action::kModelReady || action == Action::kStatistics)
    return {status_of(Code::kInvalidArgument), error.message()};
  std::string_view detail = error.message();
  for (const std::string_view word : {"unknown ", "model "}) {
    if (detail.starts_with(word)) detail.remove_prefix(word.size());
  }
  std::string message = fmt::format("Request for unknown model: {}", detail);
  if (detail.ends_with('\'') && std::ranges::count(detail, '\'') == 2) message += " is not found";
  return {status_of(error.code()), std::move(message)};
}

Status check_unsigned_parameters(Profile profile, std::span<const std::string> names) {
  for (const std::string& name : names) {
    if (profile == Profile::kTriton && (name == kSequenceId || name == kQueueTimeout))
      return invalid_argument("parameter {} must be an int64_param, not a uint64_param", cite(name));
  }
  return {};
}

Status check_for_profile(Profile profile, const InferRequest& request, Wire wire) {
  if (profile == Profile::kClean) return {};
  for (const auto& [name, value] : request.parameters) {
    if (name.starts_with("triton_") && name != kWantsEmptyFinal)
      return invalid_argument("parameter {} has a name that is reserved", cite(name));
  }
  for (const Tensor& input : request.inputs) {
    if (encoding_of(wire) == Encoding::kJson && is_float(input.datatype) &&
        element_size(input.datatype) == 2 && !in_shared_memory(input))
      return invalid_argument("input {} is {}, which must travel as binary data", cite(input.name),
                              name_of(input.datatype));
  }
  return {};
}

}  // namespace oipcheck::mocks
