#include "conformance/checks/tensor_errors.h"

#include <cmath>

#include "backends/tensor/text.h"

namespace oipcheck::conformance {
namespace {

// A cosine or a share is near 1, so the digits that count are those of the gap.
std::string just_below(double value) {
  constexpr double kNoise = 1e-13;
  const double gap = rounded_up(std::max(1 - value - kNoise / 10, kNoise));
  // The subtraction is exact to so many decimals, however few digits its result has.
  return fmt::format("{}", parse_number<double>(fmt::format("{:.15f}", 1 - gap)).value_or(1 - gap));
}

}  // namespace

double rounded_up(double value) {
  const auto with_three_digits = [](double any) {
    return parse_number<double>(fmt::format("{:.2e}", any)).value_or(any);
  };
  const double nearest = with_three_digits(value);
  if (nearest >= value) return nearest;
  return std::max(value, with_three_digits(nearest + std::pow(10, std::floor(std::log10(value)) - 2)));
}

std::vector<std::pair<std::string, std::string>> tolerances_that_would_pass(const TensorErrors& errors) {
  std::vector<std::pair<std::string, std::string>> found;
  if (errors.are_numbers && errors.incomparable == 0) {
    found.emplace_back("abs", fmt::format("{}", rounded_up(errors.largest)));
    if (errors.largest_relative)
      found.emplace_back("rel", fmt::format("{}", rounded_up(*errors.largest_relative)));
    if (errors.largest_ulps) found.emplace_back("ulp", std::to_string(*errors.largest_ulps));
    if (errors.lowest_row_cosine > 0) found.emplace_back("cosine", just_below(*errors.lowest_row_cosine));
  }
  if (errors.share >= 0.001) found.emplace_back("share", just_below(errors.share));
  return found;
}

std::vector<std::string> describe_errors(const TensorErrors& errors) {
  std::vector<std::string> lines;
  if (errors.are_numbers && errors.incomparable < errors.count) {
    std::string& line = lines.emplace_back(
        fmt::format("largest error {:.3g}, mean error {:.3g}", errors.largest, errors.mean));
    if (errors.cosine) line += fmt::format(", cosine {:.9g}", *errors.cosine);
    if (errors.incomparable > 0)
      line +=
          fmt::format("; that leaves out {} with no finite error", count_of(errors.incomparable, "element"));
  }
  std::vector<std::string> choices;
  for (const auto& [key, value] : tolerances_that_would_pass(errors))
    choices.push_back(
        fmt::format("{}{}: {}", key == "share" && !choices.empty() ? "an added " : "", key, value));
  if (choices.size() > 1) choices.back().insert(0, "or ");
  if (!choices.empty()) lines.push_back("the smallest tolerance that would pass is " + join(choices, ", "));
  return lines;
}

}  // namespace oipcheck::conformance
