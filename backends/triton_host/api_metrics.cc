// These are the API's functions for metrics and statistics.
#include "backends/models/model_server.h"
#include "backends/triton_host/api_table.h"

namespace oipcheck::backends {
namespace {

// Only a text can be a metric's label, so no other value is kept.
struct ParameterObject : HostObject {
  std::string name;
  std::optional<std::string> text;
};

struct FamilyObject : HostObject {
  MetricFamily family;
  std::shared_ptr<void> in_use = std::make_shared<char>();  // Each of its metrics shares this.
};

struct MetricArgumentsObject : HostObject {
  std::optional<std::vector<double>> bounds;
};

struct MetricObject : HostObject {
  MetricKind kind = MetricKind::kCounter;
  std::shared_ptr<Metric> metric;
  std::shared_ptr<void> family_in_use;
};

struct ResponseStatisticsObject : HostObject {};

TRITONSERVER_Parameter* new_parameter(const char* name, std::optional<std::string> text) {
  TRITONSERVER_Parameter* handle = nullptr;
  add_to_give_back(&handle, ParameterObject{{}, name, std::move(text)}, "a parameter");
  return handle;
}

Status new_metric(TRITONSERVER_Metric** handle, const FamilyObject& owner,
                  const TRITONSERVER_Parameter** labels, std::uint64_t count,
                  const TRITONSERVER_MetricArgs* arguments) {
  const MetricFamily& family = owner.family;
  MetricLabels named;
  for (const TRITONSERVER_Parameter* each : std::span(labels, count)) {
    const auto& label = object_of<ParameterObject>(each);
    if (!label.text) return invalid_argument("the label {} is not a string", cite(label.name));
    named[label.name] = *label.text;
  }
  std::optional<std::vector<double>> bounds;
  if (arguments != nullptr) bounds = object_of<MetricArgumentsObject>(arguments).bounds;
  if (bounds.has_value() != (family.kind == MetricKind::kHistogram))
    return invalid_argument("a histogram needs buckets, and no other metric takes any");
  if (host().metrics == nullptr) return unavailable("no backend is running");
  OIP_ASSIGN(auto metric, host().metrics->add(family, named, bounds.value_or(std::vector<double>())));
  add_to_give_back(handle, MetricObject{{}, family.kind, std::move(metric), owner.in_use}, "a metric");
  return {};
}

ApiTable value_functions() {
  return {
      OIP_API(TRITONSERVER_MetricIncrement,
              [](MetricObject& own, double step) {
                if (own.kind == MetricKind::kHistogram)
                  return unimplemented("a histogram cannot be incremented");
                if (own.kind == MetricKind::kCounter && step < 0)
                  return invalid_argument("a counter cannot go down");
                own.metric->increment(step);
                return Status();
              }),
      OIP_API(TRITONSERVER_MetricSet,
              [](MetricObject& own, double value) {
                if (own.kind != MetricKind::kGauge) return unimplemented("only a gauge can be set");
                own.metric->set(value);
                return Status();
              }),
      OIP_API(TRITONSERVER_MetricObserve,
              [](MetricObject& own, double value) {
                if (own.kind != MetricKind::kHistogram) return unimplemented("only a histogram observes");
                own.metric->observe(value);
                return Status();
              }),
      OIP_API(TRITONSERVER_MetricValue,
              [](MetricObject& own, double* value) {
                if (own.kind == MetricKind::kHistogram) return unimplemented("a histogram has no one value");
                *value = own.metric->value();
                return Status();
              }),
  };
}

// The engine keeps its own statistics, so of these only the handles are checked.
ApiTable statistics_functions() {
  using Statistics = ResponseStatisticsObject;
  return {
      OIP_API(TRITONBACKEND_ModelInstanceReportMemoryUsage, [](InstanceObject&, auto...) {}),
      OIP_API(TRITONBACKEND_ModelInstanceReportStatistics, [](InstanceObject&, RequestObject&, auto...) {}),
      OIP_API(TRITONBACKEND_ModelInstanceReportBatchStatistics, [](InstanceObject&, auto...) {}),
      OIP_API(TRITONBACKEND_ModelInstanceResponseStatisticsNew,
              [](TRITONBACKEND_ModelInstanceResponseStatistics** handle) {
                add_to_give_back(handle, Statistics(), "a set of statistics");
              }),
      OIP_API(
          TRITONBACKEND_ModelInstanceResponseStatisticsDelete,
          [](TRITONBACKEND_ModelInstanceResponseStatistics* handle) { delete_object<Statistics>(handle); }),
      OIP_API(TRITONBACKEND_ModelInstanceResponseStatisticsSetModelInstance,
              [](Statistics&, InstanceObject&) {}),
      OIP_API(TRITONBACKEND_ModelInstanceResponseStatisticsSetResponseFactory,
              [](Statistics&, FactoryObject&) {}),
      OIP_API(TRITONBACKEND_ModelInstanceResponseStatisticsSetResponseStart,
              [](Statistics&, std::uint64_t) {}),
      OIP_API(TRITONBACKEND_ModelInstanceResponseStatisticsSetComputeOutputStart,
              [](Statistics&, std::uint64_t) {}),
      OIP_API(TRITONBACKEND_ModelInstanceResponseStatisticsSetResponseEnd, [](Statistics&, std::uint64_t) {}),
      OIP_API(TRITONBACKEND_ModelInstanceResponseStatisticsSetError, [](Statistics&, TRITONSERVER_Error*) {}),
      OIP_API(TRITONBACKEND_ModelInstanceReportResponseStatistics, [](Statistics&) {}),
  };
}

}  // namespace

// MetricKind has the order of Triton's kinds.
ApiTable metric_functions() {
  ApiTable table{
      OIP_API(TRITONSERVER_ParameterNew,
              [](const char* name, TRITONSERVER_ParameterType type, const void* value) {
                if (type != TRITONSERVER_PARAMETER_STRING) return new_parameter(name, std::nullopt);
                return new_parameter(name, static_cast<const char*>(value));
              }),
      OIP_API(TRITONSERVER_ParameterBytesNew,
              [](const char* name, auto...) { return new_parameter(name, std::nullopt); }),
      OIP_API(TRITONSERVER_ParameterDelete,
              [](TRITONSERVER_Parameter* handle) { delete_object<ParameterObject>(handle); }),
      OIP_API(TRITONSERVER_MetricFamilyNew,
              [](TRITONSERVER_MetricFamily** handle, TRITONSERVER_MetricKind kind, const char* name,
                 const char* description) {
                if (kind > TRITONSERVER_METRIC_KIND_HISTOGRAM)
                  return invalid_argument("there is no such kind of metric");
                add_to_give_back(handle, FamilyObject{{}, {name, description, static_cast<MetricKind>(kind)}},
                                 "a metric family");
                return Status();
              }),
      OIP_API(TRITONSERVER_MetricFamilyDelete,
              [](TRITONSERVER_MetricFamily* handle) {
                if (handle != nullptr && object_of<FamilyObject>(handle).in_use.use_count() > 1)
                  return internal_error("a family's metrics must be deleted before it is");
                delete_object<FamilyObject>(handle);
                return Status();
              }),
      OIP_API(TRITONSERVER_GetMetricFamilyKind,
              [](FamilyObject& own, TRITONSERVER_MetricKind* kind) {
                *kind = static_cast<TRITONSERVER_MetricKind>(own.family.kind);
              }),
      OIP_API(TRITONSERVER_MetricArgsNew,
              [](TRITONSERVER_MetricArgs** handle) {
                add_to_give_back(handle, MetricArgumentsObject(), "a metric's arguments");
              }),
      OIP_API(TRITONSERVER_MetricArgsSetHistogram,
              [](MetricArgumentsObject& own, const double* bounds, std::uint64_t count) {
                own.bounds.emplace(bounds, bounds + count);
              }),
      OIP_API(TRITONSERVER_MetricArgsDelete,
              [](TRITONSERVER_MetricArgs* handle) { delete_object<MetricArgumentsObject>(handle); }),
      OIP_API(TRITONSERVER_MetricNew,
              [](TRITONSERVER_Metric** handle, FamilyObject& own, auto... labels) {
                return new_metric(handle, own, labels..., nullptr);
              }),
      OIP_API(TRITONSERVER_MetricNewWithArgs, [](TRITONSERVER_Metric** handle, FamilyObject& own,
                                                 auto... rest) { return new_metric(handle, own, rest...); }),
      OIP_API(TRITONSERVER_MetricDelete,
              [](TRITONSERVER_Metric* handle) { delete_object<MetricObject>(handle); }),
      OIP_API(TRITONSERVER_GetMetricKind,
              [](MetricObject& own, TRITONSERVER_MetricKind* kind) {
                *kind = static_cast<TRITONSERVER_MetricKind>(own.kind);
              }),
  };
  for (const auto part : {value_functions, statistics_functions}) table.merge(part());
  return table;
}

}  // namespace oipcheck::backends
