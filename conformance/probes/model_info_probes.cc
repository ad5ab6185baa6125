// A model's configuration and statistics, and how the extensions' calls fail.
#include "backends/codecs/json_reader.h"
#include "backends/tensor/extensions.h"
#include "conformance/conversation/extension_call.h"
#include "conformance/probes/probes.h"
#include "oip_extensions.pb.h"

namespace oipcheck {
namespace {

using namespace std::chrono_literals;
using Kind = JsonValue::Kind;
using Statistics = inference::ModelStatisticsResponse;

template <typename Message>
std::pair<Reply, Message> ask(Trial& trial, const Route& route, std::string_view extension) {
  Reply reply =
      trial.send_unchecked(named_request(route.action, route.model, route.version, trial.transport()));
  require_extension(trial, reply, extension);
  Result<Message> message = extension_reply<Message>(route.action, reply);
  trial.require(trial.rule(), message.ok(), reply,
                "the reply cannot be read: " + printable(message.status().message()));
  return {std::move(reply), *std::move(message)};
}

Trial::Script configuration(bool versioned) {
  return [versioned](Trial& trial) {
    const Subject& subject = trial.subject();
    Route route = trial.route(Action::kModelConfig);
    if (versioned && subject.metadata.versions.empty())
      trial.does_not_apply("the metadata lists no versions");
    if (versioned) route.version = subject.metadata.versions.back();
    const auto [reply, message] = ask<inference::ModelConfigResponse>(trial, route, kConfigExtension);
    const inference::ModelConfig& config = message.config();
    trial.require(trial.rule(), config.name() == subject.name, reply,
                  fmt::format("asked about model {}, but the configuration names {}", cite(subject.name),
                              cite(config.name())));
    for (const TensorMetadata& input : subject.metadata.inputs) {
      trial.require(
          trial.rule(),
          std::ranges::any_of(config.input(),
                              [&](const auto& declared) { return declared.name() == input.name; }),
          reply, fmt::format("input {} is in the metadata but not in the configuration", cite(input.name)));
    }
  };
}

// A gRPC message cannot show that a count is missing, but JSON can.
void require_json_members(Trial& trial, const Reply& reply) {
  const Result<JsonDocument> document = JsonDocument::parse(reply.body);
  const JsonValue* models = document->root().find("model_stats");
  for (const JsonValue* model : models == nullptr ? std::vector<const JsonValue*>() : models->children()) {
    for (const auto& [key, kind] : {std::pair("last_inference", Kind::kNumber),
                                    {"inference_count", Kind::kNumber},
                                    {"execution_count", Kind::kNumber},
                                    {"batch_stats", Kind::kArray}}) {
      trial.require(trial.rule(), model->find(key) != nullptr && model->find(key)->is(kind), reply,
                    fmt::format("'{}' is missing, or not {}", key, describe(kind)));
    }
  }
}

Trial::Script statistics_shape(bool of_all) {
  return [of_all](Trial& trial) {
    const std::string& name = trial.subject().name;
    const auto [reply, message] =
        ask<Statistics>(trial, {Action::kStatistics, of_all ? "" : name}, kStatisticsExtension);
    if (reply.on_rest()) require_json_members(trial, reply);
    const auto own =
        std::ranges::find(message.model_stats(), name, [](const auto& model) { return model.name(); });
    trial.require(trial.rule(), own != message.model_stats().end(), reply,
                  "the statistics lack model " + cite(name));
    trial.require(trial.rule(), own->has_inference_stats(), reply, "'inference_stats' is missing");
  };
}

struct Counts {
  Reply reply;
  std::uint64_t rows = 0;
  std::uint64_t batches = 0;
};

Counts counts_of(Trial& trial) {
  const auto [reply, message] =
      ask<Statistics>(trial, {Action::kStatistics, trial.subject().name}, kStatisticsExtension);
  Counts counts{reply};
  for (const auto& version : message.model_stats()) {
    counts.rows += version.inference_count();
    counts.batches += version.execution_count();
  }
  return counts;
}

// Other clients may add to the counts meanwhile.
void statistics_counts(Trial& trial) {
  const InferRequest request = trial.plain();
  const std::optional<ConfigFacts>& config = trial.subject().config;
  if (config && config->cached) trial.does_not_apply("a cache hit adds to no count");
  const Shape& shape = request.inputs.front().shape;
  const std::uint64_t rows = config && config->batched && !shape.empty() ? shape[0] : 1;
  const Counts before = counts_of(trial);
  trial.accept({.request = request, .if_refused = "infer.ok"});
  Counts after;
  const bool counted = soon(500ms, [&] {
    after = counts_of(trial);
    return after.rows >= before.rows + rows && after.batches > before.batches;
  });
  trial.require(
      trial.rule(), counted, after.reply,
      fmt::format(
          "after a request of {}, inference_count went from {} to {} and execution_count from {} to {}",
          count_of(rows, "row"), before.rows, after.rows, before.batches, after.batches));
}

Probe failing_call(std::string_view extension, const char* name, const Request& request) {
  const auto script = [request](Trial& trial) {
    const Reply reply = trial.send_unchecked(request);
    if (reply.succeeded()) trial.skip("the call does not fail");
    const Result<JsonDocument> document = JsonDocument::parse(reply.body);
    const JsonValue* error = document.ok() ? document->root().find("error") : nullptr;
    trial.require(trial.rule(), reply.refused() && error != nullptr && error->is(Kind::kString), reply,
                  reply.answered() ? fmt::format("the body of HTTP {} has no string 'error': {}",
                                                 reply.status, cite(reply.body))
                                   : describe(reply));
  };
  return if_advertised(extension, {"ext.error-body", name, {Wire::kRestJson}, script, false});
}

}  // namespace

void add_model_info_probes(Probes& probes) {
  const auto absent = [](Action action) { return named_request(action, kAbsentModel, "", Transport::kRest); };
  probes.insert(
      probes.end(),
      {
          {"config.get", "default-version", kEachTransport, configuration(false), true, kConfigExtension},
          {"config.get", "named-version", kEachTransport, configuration(true), true, kConfigExtension},
          {"stats.shape", "one-model", kEachTransport, statistics_shape(false), true, kStatisticsExtension},
          {"stats.shape", "all-models", kEachTransport, statistics_shape(true), false, kStatisticsExtension},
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

}  // namespace oipcheck
