#pragma once

// A model that `explore` or `diff` makes requests for, and what its answers are held against.

#include "conformance/probes/model_under_test.h"
#include "harness/explore/variation.h"

namespace oipcheck::harness {

struct ExploredModel {
  conformance::ModelUnderTest model;
  std::optional<backends::ModelSpec> own;  // This is set if the model runs on the embedded mock.
  // These are the names of an echo's outputs, by their inputs' names. If there are none, each output has its
  // input's name or is numbered.
  std::map<std::string, std::string> output_names;
  bool numbers_outputs = false;
  std::optional<Reference> reference;  // If there is one, it takes the place of the echo.
  bool may_crash = false;              // It may be sent the requests that are known to abort some servers.
  Variation variation;                 // This is what the reference has been seen not to repeat.
  std::string obstacle;                // If the model cannot be explored, this says why.

  bool diffs() const { return reference && reference->use == Reference::Use::kDiff; }
  bool has_an_oracle() const { return reference && reference->oracle; }
  bool decoupled() const { return model.is_decoupled(); }
  bool batched() const { return model.config && model.config->batched; }
  bool takes_any_shape() const { return model.takes_any_tensors() && !model.sample; }
  bool takes_any_name() const { return takes_any_shape() && output_names.empty(); }
  // Where the server shows no configuration, a sample that is part of a sequence tells.
  bool stateful() const;

  // Returns what the metadata says of an input. It is null if that says nothing, or if the sample belies it.
  const TensorMetadata* declaration_of(const std::string& input) const;

  // Returns a case with nothing but the plain request, which is to succeed.
  fixtures::Case plain_case() const;
};

// Returns the size that all the inputs have on their first axis, unless they differ or have no rows.
std::optional<std::int64_t> rows_of(std::span<const Tensor> inputs);

// Finds the plain request of a decoupled model, for which the survey of the other calls finds none.
void survey_streams(Session& session, conformance::ModelUnderTest& tested);

// Decides what the model's answers are held against, unless the user has named a reference, or else notes the
// obstacle. An error means that a server is lost.
Status prepare_to_explore(ExploredModel& explored, Target& target);

// Returns the end of a sentence such as "model 'm' is judged by the rules and as an echo".
std::string how_it_is_judged(const ExploredModel& explored);

}  // namespace oipcheck::harness
