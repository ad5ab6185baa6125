#include "backends/models/metrics.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "backends/tensor/text.h"

namespace oipcheck::backends {
namespace {

// These are in the order of MetricKind.
constexpr auto kMetricKindNames = std::to_array<std::string_view>({"counter", "gauge", "histogram"});

std::string_view name_of(MetricKind kind) { return kMetricKindNames.at(static_cast<std::size_t>(kind)); }

std::string on_one_line(std::string_view text) {
  return replace_all(replace_all(text, "\\", "\\\\"), "\n", "\\n");
}

std::string number_text(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "+Inf" : "-Inf";
  return fmt::format("{}", value);
}

// A family's name may also have colons.
bool is_metric_name(std::string_view name, std::string_view punctuation) {
  const auto is_legal = [&](unsigned char letter) {
    return (letter < 0x80 && std::isalnum(letter) != 0) ||
           punctuation.find(static_cast<char>(letter)) != std::string_view::npos;
  };
  return !name.empty() && std::ranges::all_of(name, is_legal) && std::isdigit(name.front()) == 0;
}

Status check_metric(const MetricFamily& family, const MetricLabels& labels,
                    const std::vector<double>& bounds) {
  if (!is_metric_name(family.name, "_:"))
    return invalid_argument("{} is no name for a metric; use letters, digits and underscores",
                            cite(family.name));
  for (const auto& [name, value] : labels) {
    if (!is_metric_name(name, "_") || (name == "le" && family.kind == MetricKind::kHistogram))
      return invalid_argument("the metric {} cannot have the label {}", cite(family.name), cite(name));
  }
  const auto does_not_ascend = [](double left, double right) { return !(left < right); };
  if (std::ranges::adjacent_find(bounds, does_not_ascend) != bounds.end())
    return invalid_argument("the buckets of the metric {} must ascend", cite(family.name));
  return {};
}

}  // namespace

std::optional<MetricKind> parse_metric_kind(std::string_view name) {
  const auto* const found = std::ranges::find(kMetricKindNames, name);
  if (found == kMetricKindNames.end()) return std::nullopt;
  return static_cast<MetricKind>(found - kMetricKindNames.begin());
}

std::string metric_heading(const MetricFamily& family) {
  return fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", family.name, on_one_line(family.description),
                     name_of(family.kind));
}

std::string metric_sample(std::string_view name, const MetricLabels& labels, double value) {
  if (labels.empty()) return fmt::format("{} {}\n", name, number_text(value));
  std::vector<std::string> pairs;
  pairs.reserve(labels.size());
  for (const auto& [label, text] : labels)
    pairs.push_back(fmt::format("{}=\"{}\"", label, replace_all(on_one_line(text), "\"", "\\\"")));
  return fmt::format("{}{{{}}} {}\n", name, join(pairs, ","), number_text(value));
}

void Metric::increment(double step) {
  const std::scoped_lock lock(mutex_);
  value_ += step;
}

void Metric::set(double value) {
  const std::scoped_lock lock(mutex_);
  value_ = value;
}

void Metric::observe(double value) {
  const std::scoped_lock lock(mutex_);
  value_ += value;
  ++counts_[std::ranges::lower_bound(bounds_, value) - bounds_.begin()];
}

double Metric::value() const {
  const std::scoped_lock lock(mutex_);
  return value_;
}

std::string Metric::samples(const MetricFamily& family, const MetricLabels& labels) const {
  const std::scoped_lock lock(mutex_);
  if (family.kind != MetricKind::kHistogram) return metric_sample(family.name, labels, value_);
  std::string buckets;
  MetricLabels with_bound = labels;
  double count = 0;
  for (std::size_t i = 0; i < counts_.size(); ++i) {
    count += static_cast<double>(counts_[i]);
    const bool repeats_infinity = i == bounds_.size() && i > 0 && std::isinf(bounds_.back());
    if (repeats_infinity) break;
    with_bound["le"] = number_text(i < bounds_.size() ? bounds_[i] : HUGE_VAL);
    buckets += metric_sample(family.name + "_bucket", with_bound, count);
  }
  return metric_sample(family.name + "_count", labels, count) +
         metric_sample(family.name + "_sum", labels, value_) + buckets;
}

Result<std::shared_ptr<Metric>> Metrics::add(const MetricFamily& family, const MetricLabels& labels,
                                             std::vector<double> bounds) {
  OIP_TRY(check_metric(family, labels, bounds));
  const std::scoped_lock lock(mutex_);
  Family& known = families_[family.name];
  const auto is_gone = [](const auto& entry) { return entry.second.expired(); };
  if (std::ranges::all_of(known.metrics, is_gone)) known = {family};
  if (known.facts.kind != family.kind)
    return invalid_argument("the metric {} is already a {}", cite(family.name), name_of(known.facts.kind));
  std::shared_ptr<Metric> metric = known.metrics[labels].lock();
  if (!metric) {
    metric = std::make_shared<Metric>(std::move(bounds));
    known.metrics[labels] = metric;
  }
  return metric;
}

std::string Metrics::text() const {
  const std::scoped_lock lock(mutex_);
  std::string text;
  for (auto& [name, family] : families_) {
    std::erase_if(family.metrics, [](const auto& entry) { return entry.second.expired(); });
    if (!family.metrics.empty()) text += metric_heading(family.facts);
    for (const auto& [labels, held] : family.metrics) {
      if (const auto metric = held.lock()) text += metric->samples(family.facts, labels);
    }
  }
  return text;
}

}  // namespace oipcheck::backends
