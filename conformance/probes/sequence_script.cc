#include "conformance/probes/sequence_script.h"

#include "backends/tensor/extensions.h"
#include "conformance/probes/inputs.h"

namespace oipcheck::conformance {
namespace {

using namespace std::chrono_literals;

constexpr const char* kNoSecondSlot = "the server has no slot free for a second sequence";

void require_possible_state(ProbeContext& probe) {
  const ModelUnderTest& model = probe.model();
  // Where no configuration says, a model may keep state for those who ask it to.
  if (!model.keeps_state() && (model.config || !model.advertises(kSequenceExtension)))
    probe.does_not_apply("the model is not known to keep state");
}

}  // namespace

InferRequest in_sequence(InferRequest request, const std::optional<Parameter>& id, bool start, bool end) {
  request.parameters.erase(std::string(kSequenceId));
  if (id) request.parameters.emplace(kSequenceId, *id);
  request.parameters[std::string(kSequenceStart)] = start;
  request.parameters[std::string(kSequenceEnd)] = end;
  return request;
}

SequenceScript::SequenceScript(ProbeContext& probe, std::size_t steps) : probe_(probe) {
  require_possible_state(probe);
  RequestMaker maker(probe);
  const Parameters& usual = maker.usual().request.parameters;
  const auto id = usual.find(kSequenceId);
  const bool text = id != usual.end() && std::holds_alternative<std::string>(id->second);
  ids_ = {fresh_sequence_id(text), fresh_sequence_id(text)};
  const Stopwatch::time_point start = Stopwatch::now();
  for (std::vector<InferRequest>& sequence : steps_) {
    while (sequence.size() < steps) sequence.push_back(maker.accepted().request);
  }
  step_time_ = (Stopwatch::now() - start) / (steps_.size() * steps);
}

Parameter SequenceScript::new_id() const { return fresh_sequence_id(has_text_ids()); }

std::string SequenceScript::name_of_move(Move move) {
  return fmt::format("step {} of the {} sequence", move.step + 1, move.sequence == 0 ? "first" : "second");
}

InferRequest SequenceScript::request_for(Move move) const {
  const std::vector<InferRequest>& steps = steps_.at(move.sequence);
  InferRequest request =
      in_sequence(steps.at(move.step), ids_.at(move.sequence), move.step == 0, move.step + 1 == steps.size());
  request.id = fmt::format("step-{}-{}", move.sequence + 1, move.step + 1);
  return request;
}

std::vector<Move> SequenceScript::whole(std::size_t sequence) const {
  std::vector<Move> moves;
  moves.reserve(steps_.at(sequence).size());
  for (std::size_t step = 0; step < steps_.at(sequence).size(); ++step) moves.push_back({sequence, step});
  return moves;
}

std::vector<Move> SequenceScript::one_after_the_other() const {
  std::vector<Move> moves = whole(0);
  std::ranges::copy(whole(1), std::back_inserter(moves));
  return moves;
}

SequenceScript::Stopwatch::duration SequenceScript::least_idle_time() const {
  const std::optional<ConfigFacts>& config = probe_.model().config;
  if (config && config->sequence_idle_time) return *config->sequence_idle_time / 2;
  return 20ms + 5 * step_time_;
}

// The configuration may understate the slots, and other clients may hold them. A start that finds none is
// refused, or waits until the other sequence has ended or timed out.
Answer SequenceScript::start_beside_the_other(Move move) {
  if (probe_.model().has_waited_for_a_slot) probe_.skip(kNoSecondSlot);
  const auto patience = std::chrono::ceil<std::chrono::milliseconds>(400ms + 20 * step_time_);
  transport::Reply reply = probe_.send_briefly(request_for(move), patience);
  if (reply.succeeded()) return answer_in(name_of_move(move), probe_.check(std::move(reply)));
  if (reply.outcome == transport::Outcome::kTimeout) {
    probe_.model().has_waited_for_a_slot = true;
    const std::size_t other = 1 - move.sequence;
    probe_.send_unchecked(request_for(whole(other).back()));
  } else {
    require_an_answer(probe_, reply, probe_.rule());
  }
  probe_.skip(kNoSecondSlot);
}

Answers SequenceScript::run(std::span<const Move> moves) {
  Answers answers = run_and_leave_open(moves);
  probe_.end_sequences();
  return answers;
}

Answers SequenceScript::run_and_leave_open(std::span<const Move> moves) {
  std::map<std::pair<std::size_t, std::size_t>, Answer> answers;
  std::array<std::optional<Stopwatch::time_point>, 2> open_since_step;

  for (const Move move : moves) {
    std::optional<Stopwatch::time_point>& last_step = open_since_step.at(move.sequence);
    const bool needs_a_second_slot = move.step == 0 && open_since_step.at(1 - move.sequence);
    const Stopwatch::time_point now = Stopwatch::now();
    Answer answer;
    if (needs_a_second_slot && !probe_.model().is_decoupled()) {
      answer = start_beside_the_other(move);
    } else {
      answer = ask_model(probe_, request_for(move), name_of_move(move));
    }
    const bool was_idle = last_step && Stopwatch::now() - *last_step > least_idle_time();
    // After a step that was lost, the later ones have no answers to keep to.
    if (answer.is_inconclusive || (was_idle && !answer.is_usable())) return {};
    last_step = now;
    if (move.step + 1 == steps_.at(move.sequence).size()) last_step.reset();
    answers[{move.sequence, move.step}] = std::move(answer);
  }

  Answers in_order;
  for (auto& [place, answer] : answers) in_order.push_back(std::move(answer));
  return in_order;
}

Answers SequenceScript::first_answers() {
  Answers answers = run(one_after_the_other());
  if (answers.empty() || !std::ranges::all_of(answers, &Answer::is_usable))
    probe_.skip("the model does not take a sequence of several steps with these ids and values");
  return answers;
}

}  // namespace oipcheck::conformance
