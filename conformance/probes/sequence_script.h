// Two sequences of steps for a model that keeps state, which a probe sends alone or mixed in any order. No
// more than those two are ever open, and each script ends whatever it leaves open.
#pragma once

#include "conformance/probes/request_maker.h"

namespace oipcheck::conformance {

// Without an id, the request has only the flags.
InferRequest in_sequence(InferRequest request, const std::optional<Parameter>& id, bool start, bool end);

// One step of the first (0) or the second (1) sequence.
struct Move {
  std::size_t sequence = 0;
  std::size_t step = 0;
};

class SequenceScript {
 public:
  // Ends the probe unless the model may keep state. Each sequence has `steps` steps, and a random id.
  explicit SequenceScript(ProbeContext& probe, std::size_t steps = 3);

  bool has_text_ids() const { return std::holds_alternative<std::string>(ids_[0]); }
  void set_ids(Parameter first, Parameter second) { ids_ = {std::move(first), std::move(second)}; }
  Parameter new_id() const;

  InferRequest request_for(Move move) const;
  // All steps of that sequence, in order.
  std::vector<Move> whole(std::size_t sequence) const;
  std::vector<Move> one_after_the_other() const;

  // The answers come in the order of one_after_the_other(), whatever that of the moves. There are none if a
  // sequence may have been idle for too long. Skips the probe if the server has no room for a second
  // sequence.
  Answers run(std::span<const Move> moves);
  // The same, for a script that goes on with requests of its own.
  Answers run_and_leave_open(std::span<const Move> moves);

  // Each sequence alone. Skips the probe unless the model takes all steps.
  Answers first_answers();

  static std::string name_of_move(Move move);

 private:
  using Stopwatch = std::chrono::steady_clock;

  Answer start_beside_the_other(Move move);
  Stopwatch::duration least_idle_time() const;

  ProbeContext& probe_;
  std::array<std::vector<InferRequest>, 2> steps_;
  std::array<Parameter, 2> ids_;
  Stopwatch::duration step_time_{0};
};

}  // namespace oipcheck::conformance
