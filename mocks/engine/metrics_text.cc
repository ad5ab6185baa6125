#include "mocks/engine/metrics_text.h"

#include "backends/models/metrics.h"

namespace oipcheck::mocks {
namespace {

// These are in the order of FailureReason.
constexpr auto kReasonLabels = std::to_array<const char*>({"REJECTED", "CANCELED", "BACKEND", "OTHER"});

std::uint64_t microseconds_of(const Tally& tally) {
  return std::chrono::duration_cast<std::chrono::microseconds>(tally.time).count();
}

std::uint64_t execution_count(const VersionStatistics& model) {
  std::uint64_t count = 0;
  for (const auto& [rows, tally] : model.batches_by_rows) count += tally.count;
  return count;
}

struct ModelMetric {
  const char* name;
  const char* description;
  std::uint64_t (*value_of)(const VersionStatistics&);
  backends::MetricKind kind = backends::MetricKind::kCounter;
};

using Counts = const VersionStatistics&;

// The mock does not time its copies apart from the model, so two of these are always zero.
constexpr auto kRequestMetrics = std::to_array<ModelMetric>({
    {"nv_inference_request_success", "Requests that have succeeded",
     [](Counts model) { return model.successes.count; }},
    {"nv_inference_count", "Rows that the model has computed", [](Counts model) { return model.rows; }},
    {"nv_inference_exec_count", "Batches that the model has run", execution_count},
    {"nv_inference_request_duration_us", "Microseconds from arrival to answer, over all requests",
     [](Counts model) { return microseconds_of(model.successes); }},
    {"nv_inference_queue_duration_us", "Microseconds in the queue, over all requests",
     [](Counts model) { return microseconds_of(model.queueing); }},
    {"nv_inference_compute_input_duration_us", "Microseconds spent on inputs, over all requests",
     [](Counts /*model*/) { return std::uint64_t{0}; }},
    {"nv_inference_compute_infer_duration_us", "Microseconds in the model, over all requests",
     [](Counts model) { return microseconds_of(model.computing); }},
    {"nv_inference_compute_output_duration_us", "Microseconds spent on outputs, over all requests",
     [](Counts /*model*/) { return std::uint64_t{0}; }},
    {"nv_inference_pending_request_count", "Requests that wait in the queue now",
     [](Counts model) { return model.waiting; }, backends::MetricKind::kGauge},
});

constexpr auto kCacheMetrics = std::to_array<ModelMetric>({
    {"nv_cache_num_hits_per_model", "Requests that the response cache has answered",
     [](Counts model) { return model.cache_hits; }},
    {"nv_cache_num_misses_per_model", "Requests that the response cache has passed on",
     [](Counts model) { return model.cache_misses; }},
});

backends::MetricLabels labels_of(const VersionStatistics& model) {
  return {{"model", model.name}, {"version", model.version}};
}

std::string family_text(const ModelMetric& metric, std::span<const VersionStatistics> models) {
  if (models.empty()) return "";
  std::string text = backends::metric_heading({metric.name, metric.description, metric.kind});
  for (const VersionStatistics& model : models)
    text +=
        backends::metric_sample(metric.name, labels_of(model), static_cast<double>(metric.value_of(model)));
  return text;
}

std::string failures_text(std::span<const VersionStatistics> models) {
  if (models.empty()) return "";
  const backends::MetricFamily family{"nv_inference_request_failure", "Requests that have failed, by reason"};
  std::string text = backends::metric_heading(family);
  for (const VersionStatistics& model : models) {
    backends::MetricLabels labels = labels_of(model);
    for (std::size_t reason = 0; reason < kReasonLabels.size(); ++reason) {
      labels["reason"] = kReasonLabels.at(reason);
      text += backends::metric_sample(family.name, labels,
                                      static_cast<double>(model.failures_by_reason.at(reason)));
    }
  }
  return text;
}

}  // namespace

std::string metrics_text(std::span<const VersionStatistics> models) {
  std::string text = failures_text(models);
  for (const ModelMetric& metric : kRequestMetrics) text += family_text(metric, models);
  std::vector<VersionStatistics> caching;
  std::ranges::copy_if(models, std::back_inserter(caching), &VersionStatistics::has_cache);
  for (const ModelMetric& metric : kCacheMetrics) text += family_text(metric, caching);
  return text;
}

}  // namespace oipcheck::mocks
