#pragma once

#include <random>

#include "harness/explore/plan.h"

namespace oipcheck::harness {

// What a run of plans varies most.
enum class Theme : std::uint8_t {
  kValues,
  kShapes,
  kEnvelope,
  kInvalid,
  kTogether,
  kSequences,
  kMemory,
  kFaults
};
inline constexpr auto kThemeNames = std::to_array<std::string_view>(
    {"values", "shapes", "envelope", "invalid", "together", "sequences", "memory", "faults"});

std::vector<Theme> themes_for(const ExploredModel& explored, Wire wire);

// Whether the plan differs from the plain request in what the theme is about.
bool varies_its_theme(const ExploredModel& explored, const Plan& plan, Theme theme);

// The same arguments give the same plans on every machine.
class PlanGenerator {
 public:
  PlanGenerator(const ExploredModel& explored, Wire wire, Theme theme, std::string_view seed);

  Plan next();

 private:
  std::size_t below(std::size_t count) { return random_() % count; }
  bool one_in(std::size_t count) { return below(count) == 0; }
  // Likely under its own theme, and otherwise rare.
  bool varies(Theme theme) { return one_in(theme == theme_ ? 2 : 12); }
  template <typename Range>
  auto pick(const Range& choices) {
    return std::data(choices)[below(std::size(choices))];
  }

  std::int64_t size();
  std::int64_t rows();
  std::vector<Tensor> any_tensors();
  std::vector<Tensor> blank_inputs();
  void fill(Tensor& tensor);
  void vary_envelope(InferRequest& request);
  backends::Location location();
  backends::RequestMemory placement(const InferRequest& request);
  Flaw flaw();
  PlannedRequest planned_request(std::vector<Tensor> inputs);
  PlannedStep group(std::size_t count);
  std::vector<PlannedStep> sequences();

  const ExploredModel& explored_;
  Wire wire_;
  Theme theme_;
  std::mt19937_64 random_;
};

}  // namespace oipcheck::harness
