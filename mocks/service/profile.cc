#include "mocks/service/profile.h"

#include "backends/codecs/grpc_status.h"
#include "backends/codecs/json_reader.h"
#include "backends/codecs/rest_metadata.h"
#include "backends/tensor/extensions.h"

namespace oipcheck::mocks {
namespace {

WireStatus status_of(Code code) { return {http_status_of(code), grpc_status_of(code)}; }

// The specification of `generate` has statuses of its own.
WireStatus status_in_the_specification(Action action, Code code) {
  WireStatus status = status_of(code);
  if (!is_generation(action)) return status;
  if (code == Code::kInvalidArgument) status.http = 422;
  if (code == Code::kInternal) status.http = 424;
  if (code == Code::kUnavailable) status.http = 429;
  return status;
}

WireStatus status_in_triton(const Status& error) {
  // These are gRPC's.
  constexpr int kCancelled = 1;
  constexpr int kUnknown = 2;
  constexpr int kAlreadyExists = 6;
  switch (error.cause()) {
    case Cause::kMalformedField:
      return {500, grpc_status_of(error.code())};
    case Cause::kVersionIsNoNumber:
      return {404, grpc_status_of(Code::kInvalidArgument)};
    case Cause::kLongSequenceId:
      return status_of(Code::kUnimplemented);
    case Cause::kAlreadyExists:
      return {400, kAlreadyExists};
    case Cause::kCancelled:
      return {400, kCancelled};
    case Cause::kUnknownToTheModel:
      return {400, kUnknown};
    case Cause::kRegionUnusable:
    case Cause::kLoadFailed:
      return status_of(Code::kInternal);
    default:
      return status_of(error.code());
  }
}

bool is_half_precision(DataType datatype) { return is_float(datatype) && element_size(datatype) == 2; }

// Returns an object's member, even one that is null.
const JsonValue* written_member(const JsonValue& object, std::string_view key) {
  const std::vector<const JsonValue*> members = object.children();
  for (std::size_t i = 0; i + 1 < members.size(); i += 2) {
    if (members[i]->text() == key) return members[i + 1];
  }
  return nullptr;
}

bool triton_takes(DataType datatype, const JsonValue& element) {
  if (element.is(JsonValue::Kind::kArray)) return true;
  if (datatype == DataType::kBool) return element.is(JsonValue::Kind::kBool);
  if (is_integer(datatype)) return element.text().find_first_of(".eE") == std::string_view::npos;
  return !element.is(JsonValue::Kind::kNull);
}

Status check_data_as_triton(const JsonValue& written, const Tensor& input) {
  const JsonValue* data = written.find("data");
  if (data == nullptr) return {};
  if (!data->is(JsonValue::Kind::kArray)) return invalid_argument("'data' must be an array");
  for (const JsonValue& element : data->descendants()) {
    if (triton_takes(input.datatype, element)) continue;
    return invalid_argument("Triton does not take {} as {}",
                            element.is(JsonValue::Kind::kNull) ? "null" : cite(element.text()),
                            name_of(input.datatype));
  }
  return {};
}

// This spares a large request of floats a second reading.
bool may_be_loose(std::string_view json, const InferRequest& decoded) {
  const auto may_have_loose_data = [](const Tensor& input) {
    return !is_float(input.datatype) || input.bytes.size() == element_size(input.datatype);
  };
  return json.find("null") != std::string_view::npos ||
         std::ranges::any_of(decoded.inputs, may_have_loose_data);
}

}  // namespace

WireError wire_error(Profile profile, Action action, const Status& error) {
  if (profile == Profile::kClean) return {status_in_the_specification(action, error.code()), error.message()};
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
    if (encoding_of(wire) == Encoding::kJson && is_half_precision(input.datatype) && !in_shared_memory(input))
      return invalid_argument("input {} is {}, which must travel as binary data", cite(input.name),
                              name_of(input.datatype));
  }
  return {};
}

Status check_json_for_profile(Profile profile, std::string_view json, const InferRequest& decoded) {
  if (profile == Profile::kClean || !may_be_loose(json, decoded)) return {};
  OIP_ASSIGN(const JsonDocument document, JsonDocument::parse(json));
  const JsonValue& root = document.root();
  for (const std::string_view key : {"id", "parameters", "outputs"}) {
    if (root.find(key) == nullptr && written_member(root, key) != nullptr)
      return invalid_argument("'{}' cannot be null; leave it out", key).because(Cause::kMalformedField);
  }
  if (const JsonValue* parameters = root.find("parameters")) {
    if (std::ranges::count(parameters->descendants(), JsonValue::Kind::kNull, &JsonValue::kind) > 0)
      return invalid_argument("a parameter cannot be null; leave it out");
  }
  const std::vector<const JsonValue*> inputs = root.find("inputs")->children();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& input = decoded.inputs.at(i);
    OIP_TRY(check_data_as_triton(*inputs[i], input)
                .within("input " + cite(input.name))
                .because(Cause::kMalformedField));
  }
  return {};
}

Status check_json_outputs(Profile profile, const InferResponse& response,
                          const BinaryOutputs& binary_outputs) {
  for (const Tensor& output : response.outputs) {
    if (profile == Profile::kTriton && is_half_precision(output.datatype) &&
        !binary_outputs.includes(output.name) && !in_shared_memory(output))
      return invalid_argument("output {} is {}, which must travel as binary data", cite(output.name),
                              name_of(output.datatype));
  }
  return {};
}

}  // namespace oipcheck::mocks
