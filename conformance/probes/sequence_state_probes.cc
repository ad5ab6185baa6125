// That each sequence has a state of its own, which begins with its first step and goes with its last.
#include "backends/tensor/extensions.h"
#include "conformance/probes/inputs.h"
#include "conformance/probes/mistakes.h"
#include "conformance/probes/probes.h"
#include "conformance/probes/relation.h"
#include "conformance/probes/sequence_script.h"

namespace oipcheck::conformance {
namespace {

using namespace std::chrono_literals;
using Stopwatch = std::chrono::steady_clock;

void expect_as_alone(ProbeContext& probe, SequenceScript& script, std::string circumstance, Experiment varied,
                     unsigned rounds, Closeness closeness = Closeness::kRounding) {
  expect_relation(probe, {.circumstance = std::move(circumstance),
                          .usual = [&](unsigned /*run*/) { return script.run(script.one_after_the_other()); },
                          .varied = std::move(varied),
                          .closeness = closeness,
                          .rounds = rounds,
                          .first = script.first_answers()});
}

// Each sequence starts or ends while the other is open.
void expect_interleaving_harmless(ProbeContext& probe, SequenceScript& script, std::string_view ids) {
  static const std::array<std::vector<Move>, 2> kOrders{
      {{{0, 0}, {1, 0}, {0, 1}, {1, 1}, {0, 2}, {1, 2}}, {{0, 0}, {0, 1}, {1, 0}, {1, 1}, {1, 2}, {0, 2}}}};
  if (probe.model().is_decoupled() && probe.model().config->sequence_slots < 2)
    probe.does_not_apply("a stream cannot show that a sequence waits for a slot");
  const auto interleave = [&](unsigned run) { return script.run(kOrders.at(run % kOrders.size())); };
  expect_as_alone(probe, script, fmt::format("two interleaved sequences{} get other answers than alone", ids),
                  interleave, kOrders.size());
}

void interleaved(ProbeContext& probe) {
  SequenceScript script(probe);
  expect_interleaving_harmless(probe, script, "");
}

// A server that keeps an id in too narrow a type takes two for one.
ProbeContext::Script with_integer_ids(std::int64_t base, std::int64_t gap, const char* what) {
  return [=](ProbeContext& probe) {
    SequenceScript script(probe);
    if (script.has_text_ids()) probe.does_not_apply("the model takes the other kind of id");
    const std::int64_t first = base + std::get<std::int64_t>(script.new_id()) / 4 * 4;
    script.set_ids(first, first + gap);
    expect_interleaving_harmless(probe, script, what);
  };
}

ProbeContext::Script with_text_ids(const std::string& first_end, const std::string& second_end,
                                   const char* what) {
  return [=](ProbeContext& probe) {
    SequenceScript script(probe);
    const std::optional<ConfigFacts>& config = probe.model().config;
    if (!script.has_text_ids() && config && config->ids_are_text)
      probe.does_not_apply("the model takes the other kind of id");
    const std::string stem = std::get<std::string>(fresh_sequence_id(/*text=*/true));
    script.set_ids(stem + first_end, stem + second_end);
    if (!probe.model().advertises(kStringSequenceExtension) &&
        !std::ranges::all_of(script.run(script.whole(0)), &Answer::is_usable))
      probe.does_not_apply("the server takes no text as an id");
    expect_interleaving_harmless(probe, script, what);
  };
}

// The later steps of both are sent at the same time, so that they can share a batch.
void side_by_side(ProbeContext& probe) {
  SequenceScript script(probe);
  if (probe.model().is_decoupled()) probe.does_not_apply("the model answers only on a stream");
  const auto step_together = [&](unsigned run) {
    const std::size_t leader = run % 2;
    Answers answers = script.run_and_leave_open(std::vector<Move>{{0, 0}, {1, 0}});
    if (answers.size() < 2) return Answers();
    Answers in_order{answers[0], {}, {}, answers[1], {}, {}};
    for (const std::size_t step : {1, 2}) {
      const std::array<Move, 2> moves{{{leader, step}, {1 - leader, step}}};
      std::vector<transport::Reply> replies =
          probe.send_together({script.request_for(moves[0]), script.request_for(moves[1])});
      for (std::size_t i = 0; i < moves.size(); ++i) {
        require_an_answer(probe, replies[i], probe.rule());
        in_order[3 * moves.at(i).sequence + step] =
            answer_in(SequenceScript::name_of_move(moves.at(i)), std::move(replies[i]));
      }
    }
    probe.end_sequences();
    // A step may be refused for the load or for the time that it took, and the sequence is then another.
    if (!std::ranges::all_of(in_order, &Answer::is_usable)) return Answers();
    return in_order;
  };
  constexpr unsigned kRounds = 12;
  expect_as_alone(probe, script, "two sequences that take their steps together get other answers than alone",
                  step_together, kRounds, Closeness::kBatch);
}

// The server may end a sequence in which a step has failed. If it goes on, that step must have left no trace.
void failed_step(ProbeContext& probe) {
  SequenceScript script(probe);
  if (probe.model().is_decoupled()) probe.does_not_apply("the model answers only on a stream");
  InferRequest unknown_output = script.request_for({0, 1});
  unknown_output.outputs = {{"oipcheck-no-such-output"}};
  for (const Request& invalid :
       {miscounted(script.request_for({0, 1}), probe.wire(), 0, -1), Request(unknown_output)}) {
    const auto with_the_mistake = [&](unsigned /*run*/) {
      Answers answers = script.run_and_leave_open(std::vector<Move>{{0, 0}});
      const transport::Reply refusal = probe.send_unchecked(invalid);
      require_an_answer(probe, refusal, "infer.rejects-invalid");
      std::ranges::move(script.run(std::vector<Move>{{0, 1}, {0, 2}}), std::back_inserter(answers));
      if (!refusal.refused() || answers.size() < 3 || !std::ranges::all_of(answers, &Answer::is_usable))
        return Answers();
      return answers;
    };
    expect_as_alone(probe, script, "after a step that was refused, a sequence gets other answers",
                    with_the_mistake, 1);
  }
}

void used_id(ProbeContext& probe) {
  SequenceScript script(probe);
  const auto with_ids = [&](bool same) {
    const Parameter first = script.new_id();
    script.set_ids(first, same ? first : script.new_id());
    return script.run(script.one_after_the_other());
  };
  expect_relation(probe, {.circumstance = "on the id of one that has ended, a sequence gets other answers",
                          .usual = [&](unsigned /*run*/) { return with_ids(false); },
                          .varied = [&](unsigned /*run*/) { return with_ids(true); },
                          .first = script.first_answers()});
}

// A server may refuse a second start. If it takes one, the sequence begins again.
void started_again(ProbeContext& probe) {
  SequenceScript script(probe);
  const Parameter id = script.new_id();
  script.set_ids(id, id);
  const auto after_an_open_one = [&](unsigned /*run*/) {
    script.run_and_leave_open(std::vector<Move>{{1, 0}, {1, 1}});
    Answers answers = script.run(script.whole(0));
    if (!answers.empty() && !answers.front().is_usable())
      probe.skip("the server refuses a second start, which it may");
    return answers;
  };
  expect_as_alone(probe, script, "after a second start on its id, a sequence has not begun again",
                  after_an_open_one, 1);
}

// An error on a stream has no status. So whether the server sheds load is tried with steps that need no
// order.
bool sheds_load_on_a_stream(ProbeContext& probe, InferRequest whole_sequence) {
  constexpr std::size_t kRequests = 18;
  whole_sequence.parameters[std::string(kSequenceEnd)] = true;
  std::vector<InferRequest> requests(kRequests, whole_sequence);
  for (std::size_t i = 0; i < kRequests; ++i) requests[i].id = fmt::format("whole-{}", i);
  return std::ranges::any_of(probe.stream(requests).by_request,
                             [](const std::vector<transport::Reply>& responses) {
                               return std::ranges::any_of(responses, &transport::Reply::refused);
                             });
}

void pipelined(ProbeContext& probe) {
  constexpr std::size_t kSteps = 6;
  SequenceScript script(probe, kSteps);
  if (!probe.model().advertises(kSequenceExtension)) probe.skip("sequence is not advertised");
  const auto on_a_stream = [&](unsigned /*run*/) {
    Answers answers;
    for (const std::size_t sequence : {0, 1}) {
      std::vector<InferRequest> requests;
      for (const Move move : script.whole(sequence)) requests.push_back(script.request_for(move));
      const transport::StreamReply stream = probe.stream(requests);
      require_an_answer(probe, stream.end, probe.rule());
      for (std::size_t step = 0; step < kSteps; ++step)
        answers.push_back(
            answer_on_stream(probe, stream, step, SequenceScript::name_of_move({sequence, step})));
      probe.end_sequences();
    }
    const bool has_an_error =
        std::ranges::any_of(answers, [](const Answer& answer) { return answer.reply->refused(); });
    if (has_an_error && sheds_load_on_a_stream(probe, script.request_for({0, 0}))) answers.clear();
    return answers;
  };
  expect_as_alone(probe, script,
                  "sent on a stream with no waiting, a sequence gets other answers than step by step",
                  on_a_stream, 3);
}

// `steps` of the sequence are sent, which ends it, before the one that must be refused.
ProbeContext::Script takes_no_step_after(std::size_t steps, const char* what) {
  return [=](ProbeContext& probe) {
    if (!probe.model().needs_sequences()) probe.does_not_apply("the model is not known to keep state");
    InferRequest plain = probe.plain();
    const Parameter id = renew_sequence_id(plain);
    for (std::size_t step = 0; step < steps; ++step)
      probe.accept(
          {.request = in_sequence(plain, id, step == 0, step + 1 == steps), .if_refused = "sequence.params"});
    const transport::Reply reply =
        probe.send_unchecked(in_sequence(plain, id, /*start=*/false, /*end=*/false));
    if (reply.succeeded()) probe.send_unchecked(in_sequence(plain, id, /*start=*/false, /*end=*/true));
    probe.require(probe.rule(), reply.refused(), reply,
                  fmt::format("{}: expected an error, got {}", what, describe(reply)));
  };
}

// A slot that is not given back shows as a refusal or a hang, which the runner lays at this rule's door, or
// as a start that waits until an ended sequence has timed out.
void many_sequences(ProbeContext& probe) {
  const ModelUnderTest& model = probe.model();
  if (!model.keeps_state()) probe.does_not_apply("the model is not known to keep state");
  InferRequest plain = probe.plain();
  const Stopwatch::duration long_wait =
      std::max<Stopwatch::duration>(model.config->sequence_idle_time.value_or(1s) / 2, 100ms);
  // A model that is slow to start any sequence is not waiting for a slot.
  Stopwatch::duration quickest_start = Stopwatch::duration::max();
  for (const auto& [wire, form] : model.forms) {
    if (form.works()) quickest_start = std::min(quickest_start, form.time);
  }
  const std::int64_t count = std::clamp<std::int64_t>(4 * model.config->sequence_slots + 8, 40, 300);
  const Stopwatch::time_point deadline = Stopwatch::now() + 1s;
  constexpr int kWaitsNeeded = 3;
  int waits = 0;
  for (std::int64_t turn = 0; turn < count && (waits > 0 || Stopwatch::now() < deadline); ++turn) {
    const Parameter id = renew_sequence_id(plain);
    const bool has_one_step = turn % 2 == 1;
    const Stopwatch::time_point start = Stopwatch::now();
    const transport::Reply start_reply =
        probe.send_unchecked(in_sequence(plain, id, /*start=*/true, has_one_step));
    const Stopwatch::duration start_time = Stopwatch::now() - start;
    probe.require_success(start_reply, probe.rule());
    if (!has_one_step)
      probe.require_success(probe.send_unchecked(in_sequence(plain, id, /*start=*/false, /*end=*/true)),
                            "sequence.params");
    quickest_start = std::min(quickest_start, start_time);
    if (start_time > long_wait && start_time > 10 * quickest_start) ++waits;
    probe.require(
        probe.rule(), waits < kWaitsNeeded, start_reply,
        fmt::format(
            "of {} sequences, each ended before the next, {} had to wait to start, the last for {:.1f} s",
            turn + 1, waits, std::chrono::duration<double>(start_time).count()));
  }
}

}  // namespace

void add_sequence_state_probes(Probes& probes) {
  const std::vector<RuleId> afresh{"sequence.fresh-start"};
  const auto add_own_state = [&](const char* name, const std::vector<Wire>& wires,
                                 ProbeContext::Script script) {
    probes.push_back({.rule = "sequence.own-state",
                      .name = name,
                      .wires = wires,
                      .script = std::move(script),
                      .presupposes = afresh});
  };
  add_own_state("interleaved", transport::kEveryForm, interleaved);
  add_own_state("same-low-32-bits", kOneFormEach,
                with_integer_ids(0, std::int64_t{1} << 32, ", whose ids agree in their low 32 bits,"));
  add_own_state("same-as-doubles", kOneFormEach,
                with_integer_ids(std::int64_t{1} << 60, 1, ", whose ids are the same as doubles,"));
  const std::string padding(90, '-');
  add_own_state("same-long-prefix", kOneFormEach,
                with_text_ids(padding + "a", padding + "b", ", whose ids differ only at their ends,"));
  add_own_state("same-but-for-case", kOneFormEach,
                with_text_ids("-a", "-A", ", whose ids differ only in case,"));
  add_own_state("side-by-side", kOneFormEach, side_by_side);
  add_own_state("failed-step", kOneFormEach, failed_step);
  probes.back().sends_mistakes = true;
  probes.insert(probes.end(),
                {
                    {"sequence.slots-return", "many-in-turn", kOneFormEach, many_sequences},
                    {"sequence.fresh-start", "used-id", transport::kEveryForm, used_id},
                    {"sequence.fresh-start", "started-again", kOneFormEach, started_again},
                    {.rule = "sequence.in-order",
                     .name = "pipelined",
                     .wires = {Wire::kGrpcTyped, Wire::kGrpcRaw},
                     .script = pipelined,
                     .presupposes = {"sequence.fresh-start", "stream.half-close", "stream.infer"}},
                    {"sequence.ended", "after-the-end", transport::kEveryForm,
                     takes_no_step_after(2, "a step after the end"), true, kSequenceExtension},
                    {"sequence.ended", "after-a-single-step", kOneFormEach,
                     takes_no_step_after(1, "a step after a sequence of one step"), true, kSequenceExtension},
                    {"sequence.ended", "never-started", kOneFormEach,
                     takes_no_step_after(0, "a step with no start"), true, kSequenceExtension},
                });
}

}  // namespace oipcheck::conformance
