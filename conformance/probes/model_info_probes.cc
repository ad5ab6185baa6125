// A model's configuration and statistics, and how the extensions' calls fail.
#include "backends/codecs/json_reader.h"
#include "backends/models/model_config.h"
#include "backends/tensor/extensions.h"
#include "conformance/conversation/extension_call.h"
#include "conformance/probes/probes.h"
#include "oip_extensions.pb.h"

namespace oipcheck::conformance {
namespace {

using namespace std::chrono_literals;
using Kind = JsonValue::Kind;
using Statistics = inference::ModelStatisticsResponse;

template <typename Message>
std::pair<transport::Reply, Message> ask(ProbeContext& probe, const Route& route,
                                         std::string_view extension) {
  transport::Reply reply =
      probe.send_unchecked(named_request(route.action, route.model, route.version, probe.transport()));
  require_extension(probe, reply, extension);
  Result<Message> message = extension_reply<Message>(route.action, reply);
  probe.require(probe.rule(), message.ok(), reply,
                "the reply cannot be read: " + printable(message.status().message()));
  return {std::move(reply), *std::move(message)};
}

// Metadata has the batch size in front of the configuration's dims.
template <typename Declarations>
void require_declared(ProbeContext& probe, const transport::Reply& reply, const TensorMetadata& tensor,
                      const Declarations& declarations, std::string_view role) {
  const auto declared =
      std::ranges::find(declarations, tensor.name, [](const auto& any) { return any.name(); });
  probe.require(
      probe.rule(), declared != declarations.end(), reply,
      fmt::format("{} {} is in the metadata but not in the configuration", role, cite(tensor.name)));
  const Shape dims(declared->dims().begin(), declared->dims().end());
  Shape batched = dims;
  batched.insert(batched.begin(), kAnySize);
  probe.require(probe.rule(), tensor.shape == dims || tensor.shape == batched, reply,
                fmt::format("{} {} has the shape {} in the metadata, but the dims {} in the configuration",
                            role, cite(tensor.name), format_shape(tensor.shape), format_shape(dims)));
  probe.require(
      probe.rule(),
      std::cmp_equal(backends::config_number_of(tensor.datatype), static_cast<int>(declared->data_type())),
      reply,
      fmt::format("{} {} is {} in the metadata, but not in the configuration", role, cite(tensor.name),
                  name_of(tensor.datatype)));
}

ProbeContext::Script configuration(bool versioned) {
  return [versioned](ProbeContext& probe) {
    const ModelUnderTest& tested = probe.model();
    Route route = probe.route(Action::kModelConfig);
    if (versioned && tested.metadata.versions.empty()) probe.does_not_apply("the metadata lists no versions");
    if (versioned) route.version = tested.metadata.versions.back();
    const auto [reply, message] = ask<inference::ModelConfigResponse>(probe, route, kConfigExtension);
    const inference::ModelConfig& config = message.config();
    probe.require(probe.rule(), config.name() == tested.name, reply,
                  fmt::format("asked about model {}, but the configuration names {}", cite(tested.name),
                              cite(config.name())));
    // The metadata at hand may be that of another version.
    if (versioned && tested.metadata.versions.size() > 1) return;
    for (const TensorMetadata& input : tested.metadata.inputs)
      require_declared(probe, reply, input, config.input(), "input");
    for (const TensorMetadata& output : tested.metadata.outputs)
      require_declared(probe, reply, output, config.output(), "output");
  };
}

// A gRPC message cannot show that a count is missing, but JSON can.
void require_json_members(ProbeContext& probe, const transport::Reply& reply) {
  const Result<JsonDocument> document = JsonDocument::parse(reply.body);
  const JsonValue* models = document->root().find("model_stats");
  for (const JsonValue* model : models == nullptr ? std::vector<const JsonValue*>() : models->children()) {
    for (const auto& [key, kind] : {std::pair("last_inference", Kind::kNumber),
                                    {"inference_count", Kind::kNumber},
                                    {"execution_count", Kind::kNumber},
                                    {"batch_stats", Kind::kArray}}) {
      probe.require(probe.rule(), model->find(key) != nullptr && model->find(key)->is(kind), reply,
                    fmt::format("'{}' is missing, or not {}", key, describe(kind)));
    }
  }
}

ProbeContext::Script statistics_shape(bool of_all) {
  return [of_all](ProbeContext& probe) {
    const std::string& name = probe.model().name;
    const auto [reply, message] =
        ask<Statistics>(probe, {Action::kStatistics, of_all ? "" : name}, kStatisticsExtension);
    if (reply.on_rest()) require_json_members(probe, reply);
    const auto own =
        std::ranges::find(message.model_stats(), name, [](const auto& model) { return model.name(); });
    probe.require(probe.rule(), own != message.model_stats().end(), reply,
                  "the statistics lack model " + cite(name));
    probe.require(probe.rule(), own->has_inference_stats(), reply, "'inference_stats' is missing");
  };
}

struct Counts {
  transport::Reply reply;
  std::uint64_t rows = 0;
  std::uint64_t batches = 0;
};

Counts counts_of(ProbeContext& probe) {
  const auto [reply, message] =
      ask<Statistics>(probe, {Action::kStatistics, probe.model().name}, kStatisticsExtension);
  Counts counts{reply};
  for (const auto& version : message.model_stats()) {
    counts.rows += version.inference_count();
    counts.batches += version.execution_count();
  }
  return counts;
}

// Other clients may add to the counts meanwhile.
void statistics_counts(ProbeContext& probe) {
  const InferRequest request = probe.plain();
  const std::optional<ConfigFacts>& config = probe.model().config;
  if (config && config->cached) probe.does_not_apply("a cache hit adds to no count");
  const Shape& shape = request.inputs.front().shape;
  const std::uint64_t rows = config && config->batched && !shape.empty() ? shape[0] : 1;
  const Counts before = counts_of(probe);
  probe.accept({.request = request, .if_refused = "infer.ok"});
  Counts after;
  const bool counted = poll_until(500ms, [&] {
    after = counts_of(probe);
    return after.rows >= before.rows + rows && after.batches > before.batches;
  });
  probe.require(
      probe.rule(), counted, after.reply,
      fmt::format(
          "after a request of {}, inference_count went from {} to {} and execution_count from {} to {}",
          count_of(rows, "row"), before.rows, after.rows, before.batches, after.batches));
}

Probe failing_call(std::string_view extension, const char* name, const Request& request) {
  const auto script = [request](ProbeContext& probe) {
    const transport::Reply reply = probe.send_unchecked(request);
    if (reply.succeeded()) probe.skip("the call does not fail");
    const Result<JsonDocument> document = JsonDocument::parse(reply.body);
    const JsonValue* error = document.ok() ? document->root().find("error") : nullptr;
    probe.require(probe.rule(), reply.refused() && error != nullptr && error->is(Kind::kString), reply,
                  reply.answered() ? fmt::format("the body of HTTP {} has no string 'error': {}",
                                                 reply.status, cite(reply.body))
                                   : describe(reply));
  };
  return if_advertised(extension, {"ext.error-body", name, {Wire::kRestJson}, script, false});
}

}  // namespace

void add_model_info_probes(Probes& probes) {
  const auto absent = [](Action action) { return named_request(action, kAbsentModel, "", Transport::kRest); };
  probes.insert(probes.end(),
                {
                    {"config.get", "default-version", transport::kEachTransport, configuration(false), true,
                     kConfigExtension},
                    {"config.get", "named-version", transport::kEachTransport, configuration(true), true,
                     kConfigExtension},
                    {"stats.shape", "one-model", transport::kEachTransport, statistics_shape(false), true,
                     kStatisticsExtension},
                    {"stats.shape", "all-models", transport::kEachTransport, statistics_shape(true), false,
                     kStatisticsExtension},
                    {"stats.counts",
                     "one-request",
                     {Wire::kRestJson, Wire::kGrpcRaw},
                     statistics_counts,
                     true,
                     kStatisticsExtension},
                    failing_call(kConfigExtension, "config", absent(Action::kModelConfig)),
                    failing_call(kStatisticsExtension, "statistics", absent(Action::kStatistics)),
                    failing_call(kSystemMemoryExtension, "region-status", absent(Action::kSystemStatus)),
                    failing_call(kRepositoryExtension, "index",
                                 RawRest{.method = "POST", .path = path_of({Action::kIndex}), .body = "{"}),
                });
}

}  // namespace oipcheck::conformance
