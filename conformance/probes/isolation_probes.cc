// That an answer does not depend on the requests of other callers, which may share a batch with it.
#include <chrono>
#include <set>

#include "conformance/probes/inputs.h"
#include "conformance/probes/mistakes.h"
#include "conformance/probes/probes.h"
#include "conformance/probes/relation.h"
#include "conformance/probes/request_maker.h"

namespace oipcheck::conformance {
namespace {

using Stopwatch = std::chrono::steady_clock;

// Over the four forms, so many rounds meet a fault of one batch in twenty 99 times in 100.
constexpr unsigned kRoundsForARareFault = 24;
constexpr unsigned kRoundsForASteadyFault = 4;

// Several callers, each with a request of its own that the model has answered alone.
class Callers {
 public:
  // A model that keeps state gets only two, since each of its requests opens a sequence.
  Callers(ProbeContext& probe, std::size_t wanted)
      : probe_(probe), maker_(maker_for(probe)), wanted_(probe.model().keeps_state() ? 2 : wanted) {}

  RequestMaker& maker() { return maker_; }

  std::size_t wanted() const { return wanted_; }

  // Leaves the caller out if the model does not answer its request.
  void add(InferRequest request) {
    request.id = fmt::format("caller-{}", tried_++);
    if (probe_.model().keeps_state()) renew_sequence_id(request);
    const Stopwatch::time_point start = Stopwatch::now();
    Answer answer = try_model(probe_, request);
    time_in_turn_ += Stopwatch::now() - start;
    if (!answer.is_usable()) return;
    answer.owner = request.id;
    requests_.push_back(std::move(request));
    alone_.push_back(std::move(answer));
  }

  // Adds callers with new values, who take these sizes in turn.
  void add_of_sizes(const std::vector<Size>& sizes) {
    maker_.accepted();
    for (std::size_t turn = 0; turn < 3 * wanted() && requests_.size() < wanted(); ++turn) {
      // The later turns make up for sizes that the model refuses.
      const Size size = turn < 2 * wanted() ? sizes[turn % sizes.size()] : Size();
      if (maker_.is_affordable(size)) add(maker_.make(size));
    }
  }

  const std::vector<InferRequest>& requests() const { return requests_; }

  // The intruder is sent among them, and its own reply is not judged.
  void expect_unharmed(std::string circumstance, unsigned rounds,
                       const std::optional<Request>& intruder = {}) {
    if (requests_.size() < 2) probe_.skip("the model refuses the other values and sizes that were tried");
    expect_relation(probe_, {.circumstance = std::move(circumstance),
                             .usual = [&](unsigned /*run*/) { return ask_in_turn(); },
                             .varied = [&](unsigned run) { return ask_together(run, intruder); },
                             .closeness = Closeness::kBatch,
                             .rounds = rounds,
                             .first = alone_});
  }

  // An echo shows by itself whose data it has.
  void expect_echoes() {
    constexpr unsigned kRounds = 6;
    for (unsigned run = 0; run < kRounds; ++run) {
      const Answers answers = ask_together(run, std::nullopt);
      for (std::size_t i = 0; i < answers.size(); ++i) {
        if (!answers[i].is_inconclusive)
          probe_.judge({.request = requests_[i], .if_changed = probe_.rule()}, *answers[i].reply);
      }
    }
  }

 private:
  static RequestMaker maker_for(ProbeContext& probe) {
    constexpr std::size_t kMaxReplyMebibytes = 16;
    probe.plain();
    if (probe.model().forms.at(probe.wire()).reply.body.size() > kMaxReplyMebibytes << 20)
      probe.skip(fmt::format("replies of over {} MiB are not asked for eight at a time", kMaxReplyMebibytes));
    return RequestMaker(probe);
  }

  Answers ask_in_turn() {
    Answers answers;
    for (const InferRequest& request : requests_) answers.push_back(ask_model(probe_, request, request.id));
    return answers;
  }

  // Another caller sets out first in each run, since a batch may take after its first request.
  Answers ask_together(unsigned run, const std::optional<Request>& intruder) {
    std::vector<Request> requests(requests_.begin(), requests_.end());
    if (intruder) requests.push_back(*intruder);
    const auto shift = static_cast<std::ptrdiff_t>(std::size_t{3} * run % requests.size());
    std::ranges::rotate(requests, requests.end() - 1 - shift);
    const Stopwatch::time_point start = Stopwatch::now();
    std::vector<transport::Reply> replies = probe_.send_together(requests);
    std::ranges::rotate(replies, replies.begin() + (1 + shift) % std::ssize(replies));
    if (std::ranges::count(replies, transport::Outcome::kTimeout, &transport::Reply::outcome) > 0 &&
        Stopwatch::now() - start < 2 * time_in_turn_)
      probe_.skip("the model needs a longer --timeout for eight requests at once");

    Answers answers;
    for (std::size_t i = 0; i < requests_.size(); ++i) {
      require_an_answer(probe_, replies[i], probe_.rule());
      // In the other probes, whatever is wrong with a reply is their own rule's business.
      if (probe_.rule() == RuleId("infer.isolated")) replies[i] = probe_.check(std::move(replies[i]));
      answers.push_back(answer_in(requests_[i].id, std::move(replies[i])));
    }
    return answers;
  }

  ProbeContext& probe_;
  RequestMaker maker_;
  std::size_t wanted_;
  std::size_t tried_ = 0;
  std::vector<InferRequest> requests_;
  Answers alone_;
  Stopwatch::duration time_in_turn_{0};
};

// Every other caller has a single row, so that a batch is cut unevenly.
void distinct_values(ProbeContext& probe) {
  Callers callers(probe, 8);
  callers.add_of_sizes({{.rows = 2}, {.rows = 1}});
  if (probe.model().echo) return callers.expect_echoes();
  callers.expect_unharmed(fmt::format("sent together with {}", count_of(callers.wanted() - 1, "other")),
                          kRoundsForARareFault);
}

void require_a_model(ProbeContext& probe) {
  if (probe.model().echo) probe.does_not_apply("an echo's answers are each compared with its inputs");
}

void unequal_lengths(ProbeContext& probe) {
  require_a_model(probe);
  Callers callers(probe, 4);
  if (!callers.maker().has_length()) probe.does_not_apply("the model's inputs have one length");
  // The first three have three times as many elements as the first, so a batch that takes its length from
  // that one can be joined without an error.
  callers.add_of_sizes({{1, 4}, {1, 1}, {1, 7}, {2, 11}});
  std::set<std::size_t> row_bytes;
  for (const InferRequest& request : callers.requests()) {
    std::size_t bytes = 0;
    for (const Tensor& input : request.inputs) bytes += input.bytes.size();
    row_bytes.insert(callers.maker().has_rows()
                         ? bytes / std::max<std::int64_t>(request.inputs.front().shape[0], 1)
                         : bytes);
  }
  if (row_bytes.size() < 2) probe.does_not_apply("the model takes only one length");
  callers.expect_unharmed("sent together with callers of other lengths", kRoundsForASteadyFault);
}

void own_outputs(ProbeContext& probe) {
  require_a_model(probe);
  Callers callers(probe, 4);
  RequestMaker& maker = callers.maker();
  const std::vector<std::string> names = known_outputs(probe.model(), maker.accepted().answer);
  if (names.size() < 2) probe.does_not_apply("the model has only one output");
  for (std::size_t caller = 0; caller < callers.wanted(); ++caller) {
    InferRequest request = maker.make({.rows = maker.has_rows() ? 1 : 0});
    request.outputs.clear();
    // Two callers name one output each, one names none, and one names two from the last backwards.
    if (caller < 2) request.outputs = {{caller == 0 ? names.front() : names.back()}};
    if (caller == 3) request.outputs = {{names.back()}, {names[names.size() - 2]}};
    callers.add(std::move(request));
  }
  callers.expect_unharmed("sent together with callers who ask for other outputs", kRoundsForASteadyFault);
}

void invalid_neighbour(ProbeContext& probe) {
  require_a_model(probe);
  if (probe.model().keeps_state()) probe.does_not_apply("a failed step is for the probes of sequences");
  Callers callers(probe, 3);
  // With so few, the invalid request is likely to share a batch with some, whatever the largest batch is.
  callers.add_of_sizes({{.rows = 1}});
  if (callers.requests().empty()) probe.skip("the model refuses the other values and sizes that were tried");

  InferRequest valid = callers.requests().front();
  valid.id = "invalid";
  std::vector<std::pair<std::string, Request>> intruders{
      {"too few elements", miscounted(valid, probe.wire(), 0, -1)}};
  for (Mistake& mistake : mistakes_in(valid, probe.model(), probe.wire()))
    intruders.emplace_back(std::move(mistake.what), std::move(mistake.request));
  for (const auto& [what, intruder] : intruders) {
    const transport::Reply alone = probe.send_unchecked(intruder);
    require_an_answer(probe, alone, "infer.rejects-invalid");
    if (!alone.refused() || alone.turned_away()) continue;
    callers.expect_unharmed(fmt::format("sent together with a request that has {}", what), 2, intruder);
  }
  probe.accept({.request = probe.plain(), .if_refused = "infer.ok"});
}

}  // namespace

void add_isolation_probes(Probes& probes) {
  const std::vector<RuleId> alone{"infer.no-history", "sequence.fresh-start", "batch.rows"};
  std::vector<RuleId> together = alone;
  together.push_back(RuleId("infer.isolated"));
  std::vector<RuleId> all_valid = together;
  all_valid.insert(all_valid.end(), {"batch.unequal-lengths", "batch.own-outputs"});
  probes.insert(probes.end(), {{.rule = "infer.isolated",
                                .name = "eight-callers",
                                .wires = transport::kEveryForm,
                                .script = distinct_values,
                                .presupposes = alone},
                               {.rule = "batch.unequal-lengths",
                                .name = "four-callers",
                                .wires = transport::kEveryForm,
                                .script = unequal_lengths,
                                .presupposes = together},
                               {.rule = "batch.own-outputs",
                                .name = "four-callers",
                                .wires = transport::kEveryForm,
                                .script = own_outputs,
                                .presupposes = together},
                               {.rule = "batch.invalid-neighbour",
                                .name = "each-mistake",
                                .wires = kOneFormEach,
                                .script = invalid_neighbour,
                                .presupposes = all_valid,
                                .sends_mistakes = true}});
}

}  // namespace oipcheck::conformance
