#pragma once

// Makes other inputs out of the user's sample. Which axes are variable, and which datatypes are taken, is
// found out by trials. A trial changes one thing in the sample, and later inputs have that change only if the
// model served it. Each case holds its own trials, so that its requests do not depend on which other cases
// run.

#include <deque>

#include "harness/explore/dice.h"
#include "harness/explore/explored_model.h"

namespace oipcheck::harness {

class SampleGrowth {
 public:
  // The model and the dice must outlive it.
  SampleGrowth(const ExploredModel& explored, Wire wire, Dice& dice);

  // Each returns the inputs of the next trial of its kind, or nothing once all have been held.
  std::optional<std::vector<Tensor>> try_an_axis();
  std::optional<std::vector<Tensor>> try_a_datatype();
  // Call it after each plan. It does nothing unless that was a trial.
  void note_outcome(bool served);

  // Returns the sample with other sizes on some of the axes that have proved to be variable.
  std::vector<Tensor> resized();
  // Repeats and drops rows, within the largest batch. It does nothing unless the model is known to batch.
  void vary_rows(std::vector<Tensor>& inputs);
  // Gives some inputs a datatype that the model has proved to take.
  void vary_datatypes(std::vector<Tensor>& inputs);
  // Changes a few elements. Tame changes bring in no extreme values.
  void mutate(Tensor& tensor, bool tame);

 private:
  // One axis of several inputs, which have the same size there and keep it so.
  struct Axis {
    std::size_t index = 0;
    std::vector<std::size_t> inputs;
    std::vector<std::int64_t> sizes_to_try;
  };

  // Another datatype for the inputs that have the same one in the sample.
  struct Retyping {
    std::vector<std::size_t> inputs;
    DataType datatype;
  };

  void plan_axis_trials();
  void plan_datatype_trials();
  void add_axis_trial(std::size_t index, std::vector<std::size_t> inputs);
  std::int64_t size_of(const Axis& axis) const { return sample_[axis.inputs.front()].shape[axis.index]; }
  void resize(const Axis& axis, std::int64_t size, std::vector<Tensor>& inputs);
  std::string mutated_text(std::string text);
  std::string mutated_number(DataType datatype, std::string element);

  const ExploredModel& explored_;
  const std::vector<Tensor>& sample_;
  Wire wire_;
  Dice& dice_;
  std::optional<Axis> rows_;
  std::deque<Axis> untried_axes_;
  std::vector<Axis> variable_axes_;
  std::vector<Retyping> untried_datatypes_;
  std::vector<Retyping> taken_datatypes_;
  std::variant<std::monostate, Axis, Retyping> on_trial_;
};

}  // namespace oipcheck::harness
