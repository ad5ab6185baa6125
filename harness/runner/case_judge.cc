#include "harness/runner/case_judge.h"

#include "backends/tensor/text.h"
#include "conformance/checks/check_reply.h"
#include "fixtures/format/wire_support.h"
#include "harness/compare/judge_reply.h"
#include "harness/compare/judge_rows.h"
#include "harness/targets/needs.h"

namespace oipcheck::harness {
namespace {

bool expects_packed(const fixtures::ExpectedReply& expected) {
  return std::ranges::any_of(expected.any_of, expects_packed) ||
         (expected.outputs &&
          std::ranges::any_of(*expected.outputs, &Tensor::packed, &fixtures::ExpectedTensor::tensor));
}

// MLServer's packing breaks these rules by design.
bool counts_elements(const conformance::Finding& finding) {
  constexpr auto kIds =
      std::to_array<std::string_view>({"tensor.count", "binary.encoding", "grpc.raw-encoding"});
  return finding.rule != nullptr && std::ranges::count(kIds, finding.rule->id) > 0;
}

std::string quote_reference(const transport::Reply& reply) {
  std::vector<std::string> lines{describe(reply)};
  if (const std::optional<conformance::Evidence> evidence = conformance::evidence_of(reply)) {
    lines = evidence->reply;
  } else if (reply.succeeded()) {
    lines = {conformance::seen_of(reply).text};
  }
  return "\nthe reference replied:\n  " + join(lines, "\n  ");
}

// Returns what is amiss with the snapshot itself, once the reply has been found fit to be one.
std::optional<std::string> problem_of(const fixtures::Snapshot& snapshot) {
  if (snapshot.is_read) return std::nullopt;
  return fmt::format("the snapshot {} cannot be used ({}); record it with --update", printable(snapshot.path),
                     snapshot.problem);
}

}  // namespace

bool CaseJudge::judge_step(std::size_t index, const fixtures::Step& step,
                           const conformance::StepRecord& record) {
  if (record.stream && step.exchanges.front().cancel_after)
    return judge_cancellation(step.exchanges.front(), record.stream->end);
  if (!step.exchanges.empty() && step.exchanges.front().data_set)
    return judge_data_set({index, 0}, step.exchanges.front(), record);
  bool met = !record.stream || judge_stream(index, step, *record.stream);
  for (std::size_t i = 0; i < record.replies.size(); ++i) {
    const fixtures::Exchange& exchange = step.exchanges.at(i);
    if (exchange.cancel_after) {
      if (!judge_cancellation(exchange, record.replies[i])) met = false;
    } else if (!judge(exchange, record.replies[i], reference_reply({index, i}, 0))) {
      met = false;
    }
  }
  for (std::size_t i = 0; met && i < step.exchanges.size(); ++i)
    conformance::append(result_.findings, judge_time(step.exchanges[i], record.times.at(i)));
  return met;
}

bool CaseJudge::judge_part(const fixtures::Exchange& whole, fixtures::RowRange rows,
                           const conformance::StepRecord& part) {
  const transport::Reply& reply = part.replies.front();
  const fixtures::Exchange exchange = exchange_for_a_part(whole, rows);
  result_.inferred = true;
  conformance::Findings findings = judge_reply(exchange, reply);
  // A reference or an oracle shows which outputs go by rows.
  if (findings.empty() && settings_.reference_replies == nullptr && !whole.oracle)
    findings = check_row_counts(whole, rows, reply.response->outputs);
  has_failed_a_part_ = !findings.empty();
  if (std::ranges::count(result_.findings, conformance::Symptom::kLate, &conformance::Finding::symptom) == 0)
    conformance::append(findings, judge_time(exchange, part.times.front()));
  for (conformance::Finding& finding : findings) add_proof(finding, reply, nullptr);
  // A rule that one reply breaks, thousands are likely to.
  for (conformance::Finding& breach : broken_rules(exchange, reply)) {
    if (std::ranges::count(result_.findings, breach.rule, &conformance::Finding::rule) == 0)
      findings.push_back(std::move(breach));
  }
  for (conformance::Finding& finding : findings) name_the_rows(*whole.data_set, rows, finding);
  conformance::append(result_.findings, findings);
  if (settings_.on_rows_done != nullptr)
    (*settings_.on_rows_done)(rows.first + rows.count, whole.data_set->row_count);
  return !has_failed_a_part_;
}

bool CaseJudge::judge_data_set(Place place, const fixtures::Exchange& whole,
                               const conformance::StepRecord& record) {
  if (has_failed_a_part_) return false;
  const transport::Reply& reply = record.replies.front();
  const std::size_t count_before = result_.findings.size();
  const auto all_rows = [&] {
    return fixtures::Exchange{.request = InferRequest{whole.model()},
                              .expect = expectation_for_all_rows(whole.expect, reply.response->outputs),
                              .snapshot = whole.snapshot};
  };
  const bool met = judge(record.stopped_at ? whole : all_rows(), reply, reference_reply(place, 0));
  for (conformance::Finding& finding : std::span(result_.findings).subspan(count_before)) {
    if (record.stopped_at) {
      name_the_rows(*whole.data_set, *record.stopped_at, finding);
    } else {
      list_the_failing_rows(*whole.data_set, reply.response->outputs, finding);
    }
  }
  return met;
}

void CaseJudge::judge_snapshot(const fixtures::Exchange& exchange, const transport::Reply& reply,
                               conformance::Findings& findings) {
  const fixtures::Snapshot& snapshot = *exchange.snapshot;
  if (!reply.succeeded() || !reply.response.ok()) return;
  if (settings_.records_snapshots) {
    result_.outputs.push_back(reply.response->outputs);
    if (reply.response->made_up) findings.push_back({snapshot.at, std::string(kMadeUpOutputs)});
  } else if (const std::optional<std::string> problem = problem_of(snapshot)) {
    findings.push_back(conformance::finding_of(conformance::Symptom::kNoSnapshot, snapshot.at, *problem));
  } else if (!findings.empty()) {
    findings.back().message +=
        fmt::format("\nif the new outputs are right, --update writes them to {}", printable(snapshot.path));
  }
}

conformance::Grading CaseJudge::grading() const { return {settings_.strict, target_.advertises_binary()}; }

const transport::Reply* CaseJudge::reference_reply(Place place, std::size_t turn) const {
  if (settings_.reference_replies == nullptr) return nullptr;
  const auto found = settings_.reference_replies->find(place);
  if (found == settings_.reference_replies->end() || found->second.empty()) return nullptr;
  return &found->second[std::min(turn, found->second.size() - 1)];
}

void CaseJudge::add_proof(conformance::Finding& finding, const transport::Reply& reply,
                          const transport::Reply* from_reference) const {
  finding.evidence = conformance::evidence_of(reply);
  // These limits are the fixture's own.
  if (finding.symptom == conformance::Symptom::kLate ||
      finding.symptom == conformance::Symptom::kBeyondLimits)
    return;
  if (settings_.reference_replies != nullptr && settings_.expectations_only)
    finding.message.insert(0, "unlike the reference: ");
  if (from_reference != nullptr && !from_reference->joined)
    finding.message += quote_reference(*from_reference);
}

bool CaseJudge::judge_cancellation(const fixtures::Exchange& exchange, const transport::Reply& reply) {
  if (reply.outcome == transport::Outcome::kCancelled) return true;
  const double milliseconds = std::chrono::duration<double, std::milli>(*exchange.cancel_after).count();
  conformance::Finding finding{
      exchange.expect.at,
      fmt::format("the request was to be cancelled after {:g} ms, but it ended before, with {}", milliseconds,
                  describe(reply))};
  finding.evidence = conformance::evidence_of(reply);
  result_.findings.push_back(std::move(finding));
  return false;
}

bool CaseJudge::judge(const fixtures::Exchange& exchange, const transport::Reply& reply,
                      const transport::Reply* from_reference) {
  if (reply.succeeded() && reply.asked.inference) result_.inferred = true;
  if (settings_.keep_outputs)
    result_.outputs.push_back(reply.response.ok() ? reply.response->outputs : std::vector<Tensor>());
  conformance::Findings breaches = broken_rules(exchange, reply);
  const bool is_our_own = settings_.generated || settings_.reference_replies != nullptr;
  conformance::Findings findings =
      judge_reply(exchange, reply, is_our_own ? Alternatives::kNearest : Alternatives::kEach);
  const bool explained =
      reply.succeeded() && !reply.response.ok() && !exchange.expect.error &&
      std::ranges::count(breaches, conformance::Severity::kFailure, &conformance::Finding::severity) > 0;
  if (explained && std::holds_alternative<InferRequest>(exchange.request)) findings.clear();

  if (const std::optional<std::string> absence = why_absent(exchange, reply, !findings.empty())) {
    // The absence is the cause of all else, whatever rule the step is about.
    conformance::Finding finding = conformance::finding_of(conformance::Symptom::kRefusal, exchange.expect.at,
                                                           describe_absence(exchange, reply, *absence));
    finding.evidence = conformance::evidence_of(reply);
    result_.findings.push_back(std::move(finding));
    return false;
  }
  if (!findings.empty() && excuses_refusal(exchange, reply)) findings.clear();
  if (exchange.snapshot) judge_snapshot(exchange, reply, findings);

  const conformance::Rule* const rule = conformance::find_rule(exchange.expect.rule);
  if (rule != nullptr) result_.checked_rules.set(conformance::index_of(*rule));
  for (conformance::Finding& finding : findings) {
    add_proof(finding, reply, from_reference);
    finding.rule = rule;
  }
  conformance::grade(findings, wire_, grading());
  conformance::append(result_.findings, findings);
  conformance::append(result_.findings, breaches);
  return findings.empty();
}

conformance::Findings CaseJudge::broken_rules(const fixtures::Exchange& exchange,
                                              const transport::Reply& reply) {
  if (settings_.expectations_only) return {};
  conformance::Judgement protocol = conformance::check_reply(reply);
  if (reply.response.ok() && expects_packed(exchange.expect))
    std::erase_if(protocol.findings, counts_elements);
  conformance::grade(protocol.findings, wire_, grading());
  for (conformance::Finding& finding : protocol.findings) finding.at = exchange.expect.at;
  result_.checked_rules |= protocol.checked;
  return std::move(protocol.findings);
}

std::optional<std::string> CaseJudge::why_absent(const fixtures::Exchange& exchange,
                                                 const transport::Reply& reply, bool unmet) {
  if (!reply.refused() || settings_.generated) return std::nullopt;
  if (expects_a_certain_error(exchange.expect) && (!unmet || reply.code != Code::kNotFound))
    return std::nullopt;
  return session_.why_absent(exchange.request, reply);
}

std::string CaseJudge::describe_absence(const fixtures::Exchange& exchange, const transport::Reply& reply,
                                        const std::string& absence) {
  if (!exchange.expect.allows_failure())
    return fmt::format("expected success, got {}\n{}", describe(reply), absence);
  return fmt::format(
      "{}\nso {} says nothing of the request; to expect an absent model, write 'error: not_found'", absence,
      describe(reply));
}

bool CaseJudge::excuses_refusal(const fixtures::Exchange& exchange, const transport::Reply& reply) {
  if (!target_.is_third_party() || !reply.refused() || reply.busy() || settings_.expectations_only)
    return false;
  if (settings_.strict && !settings_.generated) return false;
  const fixtures::WireSupport support = fixtures::wire_support_for(exchange, wire_);
  if (support.level != fixtures::WireSupport::Level::kOptional) return false;
  result_.skip({transport::may_refuse(wire_, support.what, reply)});
  return true;
}

}  // namespace oipcheck::harness
