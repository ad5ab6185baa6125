// The routes of `generate` are only another way to the same model. So they give what `infer` and gRPC's
// stream give, and as early.
#include <cmath>

#include "backends/codecs/generate_codec.h"
#include "backends/tensor/element.h"
#include "backends/tensor/floats.h"
#include "conformance/probes/generating.h"
#include "conformance/probes/repeatability.h"

namespace oipcheck::conformance {
namespace {

using Milliseconds = std::chrono::duration<double, std::milli>;
using Responses = std::vector<transport::Reply>;

constexpr Wire kOtherWay = Wire::kGrpcRaw;

// A flat body has no shapes, so the other way gets the request that Triton would make of it.
Generating find_the_same_request(ProbeContext& probe) {
  Generating way = find_a_way_to_generate(probe);
  if (way.with_tensors) return way;
  const Result<InferRequest> mapped = decode_generate_request(way.on(Action::kGenerate)->body,
                                                              probe.model().metadata, GenerateRules::kTriton);
  if (probe.model().metadata.inputs.empty() || !mapped.ok())
    probe.does_not_apply("a flat body cannot hold the request");
  way.request.inputs = mapped->inputs;
  return way;
}

bool are_all_read(const Responses& responses) {
  return std::ranges::all_of(
      responses, [](const transport::Reply& any) { return any.succeeded() && any.response.ok(); });
}

// Appends the elements as the datatype has them. Texts run together, since a server may move the bytes of a
// character from one response to the next.
Status append_as(const Tensor& piece, Tensor& whole) {
  if ((piece.datatype == DataType::kBytes) != (whole.datatype == DataType::kBytes) && !piece.bytes.empty())
    return invalid_argument("it is {}", name_of(piece.datatype));
  for (ElementCursor cursor(piece); !cursor.done();) {
    const std::string_view element = cursor.next();
    if (whole.datatype == DataType::kBytes) {
      whole.bytes += element;
      continue;
    }
    std::string number;
    append_element_text(piece.datatype, element, number);
    OIP_TRY(parse_element(whole.datatype, number, whole.bytes));
    ++whole.shape[0];
  }
  return {};
}

// Returns one reply in which each of the outputs that are `like` these is a flat list of all its elements.
// One that is missing or unlike is left out.
transport::Reply joined_like(const Responses& like, const Responses& responses) {
  transport::Reply joined{.response = InferResponse()};
  std::map<std::string, DataType> datatypes;
  for (const transport::Reply& reply : like) {
    for (const Tensor& output : reply.response->outputs) datatypes.emplace(output.name, output.datatype);
  }
  for (const auto& [name, datatype] : datatypes) {
    Tensor whole{name, datatype, {0}};
    Status status = not_found("");
    for (const transport::Reply& reply : responses) {
      const Tensor* piece = find_named(reply.response->outputs, name);
      if (piece != nullptr && status.code() != Code::kInvalidArgument) status = append_as(*piece, whole);
    }
    if (!status.ok()) continue;
    if (datatype == DataType::kBytes) {
      whole.shape = {1};
      const std::string text = std::exchange(whole.bytes, {});
      static_cast<void>(append_bytes_element(text, whole.bytes));
    }
    joined.response->outputs.push_back(std::move(whole));
  }
  return joined;
}

// Returns the names of those that JSON can hold.
NameSet outputs_to_compare(const transport::Reply& joined) {
  NameSet names;
  for (const Tensor& output : joined.response->outputs) {
    const bool is_binary = output.datatype == DataType::kBytes && !is_utf8(ElementCursor(output).next());
    const bool is_hidden =
        output.name == "id" || output.name == "model_name" || output.name == "model_version";
    if (!is_binary && !is_hidden) names.insert(output.name);
  }
  return names;
}

// Triton puts no floats of 16 bits into JSON, and JSON has no NaN.
bool suits_json(const Tensor& output) {
  if (output.datatype == DataType::kFp16 || output.datatype == DataType::kBf16) return false;
  for (ElementCursor cursor(output); is_float(output.datatype) && !cursor.done();) {
    if (!std::isfinite(load_float(output.datatype, cursor.next()))) return false;
  }
  return true;
}

// Returns a reply to the request that has no error in it. The other way has just had none.
transport::StreamReply generate_without_error(ProbeContext& probe, const GenerateRequest& request,
                                              bool must_succeed,
                                              const std::function<Responses()>& ask_the_other_way) {
  for (int turn = 1;; ++turn) {
    transport::StreamReply stream = generate_and_check(probe, request);
    const Responses& responses = stream.by_request.front();
    if (stream.end.succeeded() && are_all_read(responses)) return stream;
    const auto error = std::ranges::find_if(responses, &transport::Reply::refused);
    if (!must_succeed || error == responses.end() || lacks_the_route(*error))
      probe.skip("the request does not succeed on this route");
    probe.require(probe.rule(), turn < kSightings, stream.http_reply(),
                  fmt::format("the request succeeds the other way, but on {} it gets {}",
                              name_of(request.action), describe(*error)));
    ask_the_other_way();
  }
}

void require_agreement(ProbeContext& probe, const GenerateRequest& request,
                       const std::function<Responses()>& ask_the_other_way) {
  const auto ask = [&] {
    Responses responses = ask_the_other_way();
    if (!are_all_read(responses)) probe.skip("the request does not succeed the other way");
    return responses;
  };
  const Responses first = ask();
  const transport::Reply expected = joined_like(first, first);
  NameSet differing = outputs_to_compare(expected);
  if (differing.empty() || differing.size() > kMaxTensorsCompared)
    probe.does_not_apply("the model has no output to compare");
  const std::vector<Tensor>& outputs = expected.response->outputs;
  const bool must_succeed = differing.size() == outputs.size() && std::ranges::all_of(outputs, suits_json);
  probe.applied(probe.rule());
  transport::StreamReply stream;
  transport::Reply generated;
  for (int turn = 0; turn < kSightings && !differing.empty(); ++turn) {
    stream = generate_without_error(probe, request, must_succeed, ask);
    generated = joined_like(first, stream.by_request.front());
    std::erase_if(differing,
                  [&](const std::string& name) { return !compare_named(expected, generated, name); });
  }
  if (differing.empty()) return;
  const NameSet steady = outputs_that_repeat(
      differing, [&](unsigned /*turn*/) { return Repeat{expected, joined_like(first, ask())}; });
  if (steady.empty()) probe.skip("the model does not repeat the outputs that differ");
  Finding finding = *compare_named(expected, generated, *steady.begin());
  finding.message.insert(0, fmt::format("unlike the other way, on {}: ", name_of(request.action)));
  probe.fail(probe.rule(), std::move(finding), stream.http_reply());
}

void agree_with_infer(ProbeContext& probe) {
  if (probe.model().is_decoupled()) probe.does_not_apply("the model is decoupled");
  const Generating way = find_the_same_request(probe);
  require_agreement(probe, *way.on(Action::kGenerate),
                    [&] { return Responses{probe.send_unchecked(way.request)}; });
}

Generating find_a_stream_on_both_transports(ProbeContext& probe) {
  if (!probe.model().is_decoupled()) probe.does_not_apply("the model is not known to be decoupled");
  Generating way = find_the_same_request(probe);
  if (!way.has_a_stream() && !way.stream_fails) probe.does_not_apply("the model has no stream");
  if (!probe.offers(kOtherWay)) probe.skip("it needs the same stream on gRPC; pass --grpc");
  return way;
}

Responses responses_on_grpc(ProbeContext& probe, const InferRequest& request) {
  transport::StreamReply stream = probe.stream_as(kOtherWay, request);
  if (!stream.end.succeeded()) return {stream.end};
  return std::move(stream.by_request.front());
}

void agree_with_grpc(ProbeContext& probe) {
  const Generating way = find_a_stream_on_both_transports(probe);
  require_agreement(probe, *way.on(Action::kGenerateStream),
                    [&] { return responses_on_grpc(probe, way.request); });
}

// This is the time from the first response to the last.
Milliseconds spread_of(const Responses& responses) {
  if (responses.empty() || !are_all_read(responses)) return {};
  return responses.back().arrival - responses.front().arrival;
}

void ask_for_tokens(std::int32_t count, const ModelMetadata& model, InferRequest& request) {
  constexpr const char* kMaxTokens = "max_tokens";
  const TensorMetadata* declared = find_named(model.inputs, kMaxTokens);
  if (declared == nullptr) {
    request.parameters[kMaxTokens] = std::int64_t{count};
    return;
  }
  Tensor input{kMaxTokens, declared->datatype, Shape(declared->shape.size(), 1)};
  if (!parse_element(input.datatype, std::to_string(count), input.bytes).ok()) return;
  std::erase_if(request.inputs, [](const Tensor& any) { return any.name == kMaxTokens; });
  request.inputs.push_back(std::move(input));
}

// Only gRPC can show that the model itself does not send all its responses at once.
void come_as_they_are_made(ProbeContext& probe) {
  constexpr Milliseconds kLeastSpread(50);
  Generating way = find_a_stream_on_both_transports(probe);
  Milliseconds on_grpc = spread_of(responses_on_grpc(probe, way.request));
  if (on_grpc < kLeastSpread) {
    ask_for_tokens(100, probe.model().metadata, way.request);
    on_grpc = spread_of(responses_on_grpc(probe, way.request));
  }
  for (int turn = 1; on_grpc >= kLeastSpread; ++turn) {
    const transport::StreamReply stream = generate_and_check(probe, *way.on(Action::kGenerateStream));
    const Responses& events = stream.by_request.front();
    if (events.size() < 2 || !are_all_read(events))
      probe.skip("the stream has too few events to show a pace");
    const bool is_held_back = spread_of(events) < on_grpc / 10;
    probe.require(
        probe.rule(), !is_held_back || turn < kSightings, stream.end,
        fmt::format("all {} events came within {:.1f} ms, though on gRPC the responses take {:.0f} ms",
                    events.size(), spread_of(events).count(), on_grpc.count()));
    if (!is_held_back) return;
    on_grpc = spread_of(responses_on_grpc(probe, way.request));
  }
  probe.does_not_apply("the model's responses come too fast to show a pace");
}

}  // namespace

void add_generate_relations(Probes& probes) {
  probes.push_back(generate_probe("generate.not-held-back", "beside-grpc", come_as_they_are_made));
  probes.push_back(generate_probe("generate.agrees-with-infer", "plain", agree_with_infer));
  probes.push_back(generate_probe("generate.agrees-with-stream", "plain", agree_with_grpc));
}

}  // namespace oipcheck::conformance
