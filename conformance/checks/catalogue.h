#pragma once

#include <algorithm>
#include <bitset>

#include "conformance/checks/rule.h"

namespace oipcheck {

// docs/rules.md is made from this table.
inline constexpr auto kRules = std::to_array<Rule>({
    {"health.live", Level::kMust, Scope::kBoth, "A live server says so.",
     "REST and gRPC specifications, Server Live",
     "Answer GET /v2/health/live with 200, and ServerLive with live set."},
    {"health.ready", Level::kMust, Scope::kBoth, "The server can be asked whether it is ready.",
     "REST and gRPC specifications, Server Ready",
     "Serve GET /v2/health/ready and ServerReady; say 200 or true when ready."},
    {"health.model-ready", Level::kMust, Scope::kBoth, "A model that serves requests says that it is ready.",
     "REST and gRPC specifications, Model Ready",
     "Answer GET /v2/models/M/ready with 200, and ModelReady with ready set."},
    {"health.not-ready", Level::kShould, Scope::kBoth, "A model that does not exist never looks ready.",
     "implied by the specification",
     "Answer with an error status, or on gRPC with ready false. Clients read only the status."},
    {"health.body-agrees", Level::kShould, Scope::kRest,
     "If a health reply has a live or ready flag, it agrees with the status.",
     "REST specification, Payload Contents", "Send 200 only with true, and an error status only with false."},
    {"server.metadata", Level::kMust, Scope::kBoth,
     "Server metadata has a name, a version and a list of extensions.",
     "REST and gRPC specifications, Server Metadata",
     "Return the strings name and version, and extensions as an array of strings, empty if need be."},
    {"model.metadata", Level::kMust, Scope::kBoth, "A served model has metadata with a name and a platform.",
     "REST and gRPC specifications, Model Metadata",
     "Return name and platform as strings. The platform may be empty."},
    {"model.metadata-io", Level::kShould, Scope::kBoth,
     "Metadata names the model that was asked for, and has inputs and outputs.",
     "REST specification, Model Metadata",
     "Return the requested name, and both arrays, empty if the tensors are unknown."},
    {"model.tensor-metadata", Level::kMust, Scope::kBoth,
     "Each tensor in metadata has a name, a datatype and a shape.",
     "REST and gRPC specifications, Model Metadata",
     "Give all three; write a scalar as [] and a variable size as -1."},
    {"model.unknown", Level::kShould, Scope::kBoth,
     "Metadata and inference are refused for a model that does not exist.", "implied by the specification",
     "Look the whole name up, and answer 404 or NOT_FOUND."},
    {"version.strings", Level::kMust, Scope::kRest, "Versions are strings.",
     "REST specification, Model Metadata and Inference Response",
     "Quote model_version and each entry of versions."},
    {"version.default-grpc", Level::kMust, Scope::kGrpc,
     "With no version in the request, the server chooses one.",
     "gRPC specification, Inference and Model Metadata", "Take an empty version to mean the default one."},
    {"version.default-rest", Level::kShould, Scope::kRest, "Paths without a version work.",
     "REST specification, Inference Request; clients use them by default",
     "Serve /v2/models/M and the paths below it with the default version."},
    {"version.explicit", Level::kShould, Scope::kBoth,
     "A listed version can be requested, and the reply names no other.",
     "REST specification, Model Metadata and Inference Response",
     "List only versions that a request can name, and report the one that ran."},
    {"version.unknown", Level::kShould, Scope::kBoth, "A server that lists versions refuses any other.",
     "implied by the specification", "Answer 404 or NOT_FOUND rather than run another version."},
    {"infer.ok", Level::kMust, Scope::kBoth, "A valid request succeeds.",
     "REST and gRPC specifications, Inference", "Answer with exactly 200, or with OK."},
    {"infer.envelope", Level::kMust, Scope::kBoth,
     "The reply can be parsed; on REST it is an object with model_name and outputs.",
     "REST and gRPC specifications, Inference Response",
     "Return UTF-8 JSON with a string model_name and an array outputs, or a ModelInferResponse."},
    {"infer.model-name", Level::kShould, Scope::kBoth, "The reply names the model that was asked for.",
     "REST specification, Inference Response", "Set model_name to the request's."},
    {"infer.id-echo", Level::kMust, Scope::kBoth, "A request's id comes back unchanged.",
     "REST and gRPC specifications, Inference Request",
     "Copy id into the reply, as an opaque string of any content."},
    {"infer.optional-fields", Level::kMust, Scope::kBoth, "A request needs no id, parameters or outputs.",
     "REST and gRPC specifications, Inference Request", "Give each of the three a default."},
    {"infer.outputs-default", Level::kShould, Scope::kBoth,
     "A request that names no outputs gets all that the metadata lists.",
     "REST specification, Inference Request",
     "Return every output, or take the absent ones out of the metadata."},
    {"infer.outputs-requested", Level::kMust, Scope::kBoth, "A successful reply has every requested output.",
     "REST specification, Inference Request Examples",
     "Return each requested output, or refuse the request."},
    {"infer.outputs-only", Level::kShould, Scope::kBoth,
     "A reply has no output that was not requested, and none twice.", "implied by the specification",
     "Filter the model's outputs by the request's list."},
    {"infer.output-fields", Level::kMust, Scope::kBoth,
     "Each output has a name, a datatype, a concrete shape and its data.",
     "REST and gRPC specifications, Response Output", "Give all four, with real sizes in place of -1."},
    {"infer.matches-metadata", Level::kShould, Scope::kBoth,
     "An output has the datatype, rank and fixed sizes of its metadata.", "implied by the specification",
     "Correct the metadata or the output; list a batch dimension as -1."},
    {"infer.rejects-invalid", Level::kShould, Scope::kBoth,
     "An invalid request is refused, and the server goes on serving.", "implied by the specification",
     "Check names, datatypes, shapes and element counts before the model runs."},
    {"infer.isolated", Level::kMust, Scope::kBoth,
     "Requests that are in flight together each get their own answer.",
     "oipcheck: the caller gets wrong data",
     "Share no buffer between requests, and split a batch by the rows that each brought."},
    {"echo.exact", Level::kMust, Scope::kBoth, "What an echo model is sent comes back unchanged.",
     "oipcheck: the caller gets wrong data",
     "Find the conversion that loses or refuses the value; compare the forms to see where."},
    {"forms.agree", Level::kMust, Scope::kBoth,
     "A deterministic model gives the same outputs on every wire form.",
     "oipcheck: the caller gets wrong data",
     "Decode each form to the same tensor, and print floats with all their digits."},
    {"params.scalar", Level::kShould, Scope::kRest, "A reply's parameters are strings, numbers or booleans.",
     "REST specification, Parameters", "Flatten arrays and objects, or send them as JSON text in a string."},
    {"params.unknown-ok", Level::kShould, Scope::kBoth, "Empty parameters and unknown ones do no harm.",
     "REST and gRPC specifications, Parameters",
     "Ignore parameters that you do not know, on the request, its inputs and its outputs."},
    {"tensor.flat-input", Level::kMust, Scope::kRest, "Flat data is accepted.",
     "REST specification, Tensor Data", "Read a flat array in row-major order, by the shape."},
    {"tensor.nested-input", Level::kMust, Scope::kRest, "Data that is nested like its shape is accepted.",
     "REST specification, Tensor Data", "Flatten the array before you count or convert its elements."},
    {"tensor.count", Level::kMust, Scope::kBoth, "An output has as many elements as its shape says.",
     "REST and gRPC specifications, Tensor Data",
     "Send one element for each position, row-major and unpadded; one for each string in BYTES."},
    {"tensor.json-kind", Level::kShould, Scope::kRest,
     "JSON data fits its datatype, and any nesting fits its shape.", "REST specification, Tensor Data",
     "Send an array of booleans for BOOL, strings for BYTES, and otherwise numbers within range."},
    {"tensor.int64-exact", Level::kShould, Scope::kRest, "Integers above 2^53 survive JSON.",
     "implied by the specification", "Parse and print INT64 and UINT64 as integers, not by way of a double."},
    {"dtype.known", Level::kMust, Scope::kBoth, "Every datatype is one of the protocol's thirteen, or BF16.",
     "REST and gRPC specifications, Tensor Data Types", "Use the exact names, such as FP32 and BYTES."},
    {"error.status", Level::kMust, Scope::kBoth, "A failure comes with an error status.",
     "REST and gRPC specifications, error objects", "Never send an error as 200 or OK."},
    {"error.body", Level::kMust, Scope::kRest,
     "A failed metadata or inference call has a JSON object with a string error.",
     "REST specification, error objects",
     "Have every handler, those for validation and uncaught exceptions too, write {\"error\": \"...\"}."},
    {"error.client-fault", Level::kShould, Scope::kBoth,
     "A client's mistake is not reported as the server's.",
     "REST specification, error objects (\"typically 400\")",
     "Answer with 4xx, or a gRPC status other than INTERNAL and UNKNOWN."},
    {"http.content-type", Level::kShould, Scope::kRest,
     "JSON replies are labelled, and requests need not be.",
     "OpenAPI description; tritonclient sends no Content-Type",
     "Reply with application/json, and parse an unlabelled body as JSON."},
    {"grpc.core-methods", Level::kMust, Scope::kGrpc,
     "All six methods of inference.GRPCInferenceService exist.", "gRPC specification, API Definitions",
     "Implement ServerLive, ServerReady, ModelReady, ServerMetadata, ModelMetadata and ModelInfer."},
    {"grpc.typed-input", Level::kMust, Scope::kGrpc,
     "Typed contents are accepted for each datatype that has a field.", "gRPC specification, Tensor Data",
     "Read InferInputTensor.contents when there are no raw contents."},
    {"grpc.raw-input", Level::kMust, Scope::kGrpc, "Raw contents are accepted for fixed-size datatypes.",
     "gRPC specification, Inference", "Read raw_input_contents, one entry for each input in order."},
    {"grpc.typed-field", Level::kMust, Scope::kGrpc,
     "Typed data is in its datatype's field, and within its range.", "gRPC specification, Tensor Data",
     "Put INT8 to INT32 in int_contents, UINT8 to UINT32 in uint_contents, and the rest in their own."},
    {"grpc.raw-layout", Level::kMust, Scope::kGrpc,
     "A raw reply has one entry for each output, of the size that its shape calls for.",
     "gRPC specification, Inference",
     "Add an entry for every output in order, an empty one too, with no padding."},
    {"grpc.no-mixing", Level::kMust, Scope::kGrpc, "A reply with raw contents has no typed elements.",
     "gRPC specification, Inference", "Choose one form for the whole reply."},
    {"grpc.fp16-raw", Level::kMust, Scope::kGrpc, "FP16 travels as raw contents.",
     "gRPC specification, Inference", "Accept raw FP16, and send a whole reply raw if an output is FP16."},
    {"grpc.rejects-mixing", Level::kShould, Scope::kGrpc,
     "A request with both raw and typed data is refused.", "gRPC specification, Inference",
     "Answer INVALID_ARGUMENT rather than choose one of the two."},
    {"grpc.raw-encoding", Level::kShould, Scope::kGrpc,
     "In raw contents a BYTES element follows its four-byte length, and a BOOL is 0 or 1.",
     "Triton's binary tensor extension, which gRPC clients follow",
     "Write each length as a little-endian uint32, with no terminator."},
    {"grpc.raw-reply", Level::kShould, Scope::kGrpc, "A raw request gets a raw reply.",
     "tritonclient reads only raw contents",
     "Fill raw_output_contents when the request has raw_input_contents."},
    {"binary.input", Level::kExt, Scope::kRest, "Inputs may follow the JSON as bytes.",
     "Triton's binary tensor extension",
     "Read Inference-Header-Content-Length bytes of JSON, then binary_data_size bytes for each such input in "
     "order."},
    {"binary.output", Level::kExt, Scope::kRest,
     "An output that is asked for as binary comes as bytes, and the sizes add up to the body.",
     "Triton's binary tensor extension",
     "Give it binary_data_size and no data, and set Inference-Header-Content-Length."},
    {"binary.output-default", Level::kExt, Scope::kRest,
     "binary_data_output makes every output binary, unless its own binary_data is false.",
     "Triton's binary tensor extension", "Use the request's parameter as the default for each output."},
    {"binary.encoding", Level::kExt, Scope::kRest,
     "Binary data is little-endian and row-major, a BOOL is 0 or 1, and a BYTES element follows its length.",
     "Triton's binary tensor extension",
     "Write the elements unpadded, and each length as a little-endian uint32."},
    {"binary.raw-request", Level::kExt, Scope::kRest,
     "With a JSON length of 0, the body is the model's only input.", "Triton's binary tensor extension",
     "Work the shape out from the body's size, and return the outputs as binary."},
});

using RuleSet = std::bitset<kRules.size()>;

constexpr std::size_t index_of(const Rule& rule) { return &rule - kRules.data(); }

// Null if there is none.
constexpr const Rule* find_rule(std::string_view id) {
  const auto* const found = std::ranges::find(kRules, id, &Rule::id);
  return found == kRules.end() ? nullptr : found;
}

// A rule, written as its id. One that the catalogue lacks does not compile.
class RuleId {
 public:
  constexpr RuleId() = default;  // None.
  consteval RuleId(const char* id)
      : rule_(&kRules.at(std::ranges::find(kRules, id, &Rule::id) - kRules.begin())) {}
  explicit constexpr RuleId(const Rule& rule) : rule_(&rule) {}

  RuleId value_or(RuleId other) const { return rule_ == nullptr ? other : *this; }
  const Rule& operator*() const { return *rule_; }
  const Rule* operator->() const { return rule_; }
  bool operator==(const RuleId&) const = default;

 private:
  const Rule* rule_ = nullptr;
};

}  // namespace oipcheck
