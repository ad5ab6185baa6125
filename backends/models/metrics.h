// These are the metrics that models define for themselves, and Prometheus's text format for any metric.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "backends/tensor/status.h"

namespace oipcheck::backends {

enum class MetricKind : std::uint8_t { kCounter, kGauge, kHistogram };

// Takes the names that Prometheus has for them.
std::optional<MetricKind> parse_metric_kind(std::string_view name);

struct MetricFamily {
  std::string name;
  std::string description;
  MetricKind kind = MetricKind::kCounter;
};

using MetricLabels = std::map<std::string, std::string>;

// Returns the two lines that stand above a family's samples.
std::string metric_heading(const MetricFamily& family);
std::string metric_sample(std::string_view name, const MetricLabels& labels, double value);

// The value of a family under one set of labels. It is thread-safe.
class Metric {
 public:
  // `bounds` ascend, and only a histogram has any.
  explicit Metric(std::vector<double> bounds) : bounds_(std::move(bounds)), counts_(bounds_.size() + 1) {}

  void increment(double step);
  void set(double value);
  void observe(double value);
  double value() const;

  std::string samples(const MetricFamily& family, const MetricLabels& labels) const;

 private:
  const std::vector<double> bounds_;
  mutable std::mutex mutex_;
  double value_ = 0;                   // In a histogram, this is the sum.
  std::vector<std::uint64_t> counts_;  // The last bucket has no upper bound.
};

// It is thread-safe.
class Metrics {
 public:
  // All who name the same family and labels share one metric. It is shown while any of them holds it.
  Result<std::shared_ptr<Metric>> add(const MetricFamily& family, const MetricLabels& labels,
                                      std::vector<double> bounds);
  std::string text() const;

 private:
  struct Family {
    MetricFamily facts;
    std::map<MetricLabels, std::weak_ptr<Metric>> metrics;
  };

  mutable std::mutex mutex_;
  mutable std::map<std::string, Family> families_;
};

}  // namespace oipcheck::backends
