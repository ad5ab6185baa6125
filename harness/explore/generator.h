#pragma once

// The generator makes up plans for one model, wire form and theme.

#include "harness/explore/plan.h"
#include "harness/explore/sample_growth.h"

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

inline std::string_view name_of_theme(Theme theme) { return kThemeNames.at(static_cast<std::size_t>(theme)); }

std::vector<Theme> themes_for(const ExploredModel& explored, Wire wire);

// Returns whether the plan differs from the plain request in what the theme is about.
bool varies_its_theme(const ExploredModel& explored, const Plan& plan, Theme theme);

// The same arguments, and the same outcomes, give the same plans on every machine.
class PlanGenerator {
 public:
  PlanGenerator(const ExploredModel& explored, Wire wire, Theme theme, std::string_view seed);
  PlanGenerator(const PlanGenerator&) = delete;
  PlanGenerator& operator=(const PlanGenerator&) = delete;

  Plan next();
  // Tells it whether the model served a request of the last plan.
  void note_outcome(bool served);

 private:
  // A thing is likely to vary under its own theme, and otherwise seldom does.
  bool varies(Theme theme) { return dice_.one_in(theme == theme_ ? 2 : 12); }
  bool has_neighbours() const { return theme_ == Theme::kTogether || theme_ == Theme::kSequences; }

  std::int64_t size();
  std::int64_t rows();
  std::vector<Tensor> any_tensors();
  std::vector<Tensor> blank_inputs();
  std::vector<Tensor> grown_inputs();
  bool must_be_tame(const Tensor& tensor) const;
  void fill(Tensor& tensor);
  void vary_envelope(InferRequest& request);
  backends::Location location();
  backends::RequestMemory placement(const InferRequest& request);
  Flaw flaw();
  PlannedRequest plain_request_with(std::vector<Tensor> inputs) const;
  PlannedRequest varied_request_with(std::vector<Tensor> inputs);
  std::optional<PlannedRequest> next_trial();
  PlannedStep group(std::size_t count);
  void join_sequence(std::size_t number, InferRequest& request) const;
  std::vector<PlannedStep> sequences();

  const ExploredModel& explored_;
  Wire wire_;
  Theme theme_;
  Dice dice_;
  std::optional<SampleGrowth> growth_;  // There is one if the user has given a sample.
};

}  // namespace oipcheck::harness
