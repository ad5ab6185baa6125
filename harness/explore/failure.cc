#include "harness/explore/failure.h"

#include <algorithm>

#include "harness/runner/repro_model.h"

namespace oipcheck::harness {
namespace {

// Which of these an answer breaks depends on the request, which shrinking changes.
constexpr auto kRulesOfTheAnswer =
    std::to_array<std::string_view>({"echo.exact", "forms.agree", "infer.isolated", "tensor.int64-exact"});

bool is_filed_under(const conformance::Finding& finding, std::string_view rule) {
  return finding.rule != nullptr && finding.rule->id == rule;
}

bool is_about_the_answer(const conformance::Finding& finding) {
  return finding.rule == nullptr || std::ranges::count(kRulesOfTheAnswer, finding.rule->id) > 0;
}

bool is_about_the_choice_of_outputs(const conformance::Finding& finding) {
  return is_filed_under(finding, "infer.outputs-requested") || is_filed_under(finding, "infer.outputs-only");
}

// Returns a server's own words, less the names and numbers in them.
std::string gist_of(std::string_view error) {
  constexpr std::size_t kMaxBytes = 70;
  std::string gist;
  bool quoted = false;
  for (const char letter : error.substr(0, kMaxBytes)) {
    if (letter == '\'') quoted = !quoted;
    if (!quoted && std::isalpha(static_cast<unsigned char>(letter)) != 0) gist += letter;
  }
  return gist;
}

// Changes the rule of the saved case too, so that a run of that file reports the same.
void refile(Failure& failure, std::string_view rule) {
  failure.finding.rule = conformance::find_rule(rule);
  for (fixtures::Exchange& exchange : failure.scenario.steps.back().exchanges) {
    if (!exchange.responses) {
      exchange.expect.rule = rule;
      continue;
    }
    for (fixtures::ExpectedReply& response : *exchange.responses) response.rule = rule;
  }
}

// The forms are not the cause if the answer changes on the reference's own form, or only now and then, or
// only after another request.
bool depends_on_more_than_the_form(const ExploredModel& explored, const Failure& failure) {
  return failure.plan.wire == explored.reference->wire || !failure.repeats ||
         (failure.scenario.steps.size() > 1 && !explored.stateful());
}

}  // namespace

bool is_a_difference(const conformance::Finding& finding) {
  return finding.symptom == conformance::Symptom::kElements ||
         finding.symptom == conformance::Symptom::kDeclaration ||
         finding.symptom == conformance::Symptom::kMissingTensor;
}

bool got_no_reply(const conformance::Finding& finding) {
  return finding.symptom == conformance::Symptom::kTimeout ||
         finding.symptom == conformance::Symptom::kDropped;
}

bool ends_with_an_error_status(const fixtures::Step& step) {
  const std::vector<fixtures::SeenReply>& seen = step.exchanges.back().seen;
  return step.streamed && !seen.empty() && seen.back().status != 0;
}

std::string kind_of_symptom(const conformance::Finding& finding) {
  if (!is_about_the_answer(finding)) return std::string(finding.rule->id);
  return std::to_string(static_cast<int>(finding.symptom));
}

std::string signature_of_symptom(const conformance::Finding& finding, Wire wire) {
  std::string signature = fmt::format("{} {} ", name_of(wire), kind_of_symptom(finding));
  if (is_a_difference(finding)) signature += finding.detail;
  if (finding.symptom == conformance::Symptom::kRefusal) signature += gist_of(finding.detail);
  return signature;
}

void drop_consequences(conformance::Findings& findings) {
  if (std::ranges::none_of(findings, is_about_the_choice_of_outputs)) return;
  std::erase_if(findings, [](const conformance::Finding& finding) {
    return finding.rule != nullptr && is_about_the_answer(finding) &&
           (finding.symptom == conformance::Symptom::kMissingTensor ||
            finding.symptom == conformance::Symptom::kOther);
  });
}

void file_under_its_cause(const ExploredModel& explored, Failure& failure) {
  conformance::Finding& finding = failure.finding;
  const bool refused = finding.symptom == conformance::Symptom::kRefusal;
  if (refused && is_filed_under(finding, "infer.ok") && failure.plan.request_count() == 1 &&
      is_promised(explored, failure.plan.steps.front().requests.front().request())) {
    finding.message += fmt::format("\nthe request has only rows of the sample, and max_batch_size is {}",
                                   explored.model.config->max_rows);
  }
  // The trusted form may have chosen the wrong outputs too, so the saved case must not expect them.
  if (is_about_the_choice_of_outputs(finding) && explored.reference && !explored.decoupled()) {
    for (fixtures::Exchange& exchange : failure.scenario.steps.back().exchanges) {
      if (exchange.expect.outputs) exchange.expect = {};
    }
  }
  if (finding.rule == nullptr || !is_about_the_answer(finding)) return;
  if (refused && is_filed_under(finding, "infer.isolated") && failure.plan.steps.back().requests.size() > 1) {
    finding.message += "\nit was sent together with other requests, which the saved case has";
    return;
  }
  // A server that refuses large integers does break the rule on them.
  if (got_no_reply(finding) || (refused && !is_filed_under(finding, "tensor.int64-exact"))) {
    refile(failure, "infer.ok");
  } else if (is_filed_under(finding, "forms.agree") && finding.severity == conformance::Severity::kFailure &&
             depends_on_more_than_the_form(explored, failure)) {
    refile(failure, "");
    finding.message += "\nthe same request got another answer a moment before, when it was sent alone";
  }
}

Failure as_a_death(Failure failure, const Status& loss) {
  refile(failure, "");
  // A server that is mended may refuse the request.
  for (fixtures::Exchange& exchange : failure.scenario.steps.back().exchanges) {
    if (!exchange.responses && !exchange.expect.allows_failure())
      exchange.expect = fixtures::success_or_refusal();
  }
  conformance::Finding& finding = failure.finding;
  finding.severity = conformance::Severity::kFailure;
  finding.differences.clear();
  finding.errors.reset();
  finding.message = fmt::format("the server did not survive this request\n{}\n{}",
                                finding.message.substr(0, finding.message.find('\n')), loss.message());
  return failure;
}

void make_fit_to_save(const ExploredModel& explored, fixtures::Case& scenario) {
  const auto is_a_response = [](const fixtures::SeenReply& seen) {
    return seen.transport_fault == fixtures::SeenReply::TransportFault::kNone && seen.status == 0;
  };
  for (fixtures::Step& step : scenario.steps) {
    for (fixtures::Exchange& exchange : step.exchanges) {
      if (!step.streamed || exchange.responses) continue;
      // A fixture must say how many responses it expects.
      exchange.responses.emplace(std::ranges::count_if(exchange.seen, is_a_response), exchange.expect);
      exchange.expect = {};
    }
  }
  if (!explored.own) add_repro_model(explored.model, scenario);
}

}  // namespace oipcheck::harness
