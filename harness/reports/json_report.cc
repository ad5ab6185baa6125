#include <cmath>

#include "backends/codecs/json_writer.h"
#include "backends/tensor/text.h"
#include "harness/reports/failure_text.h"
#include "harness/reports/file_reports.h"
#include "harness/reports/saved_failures.h"

namespace oipcheck::harness {
namespace {

void write_figure(std::string_view name, std::optional<double> value, JsonWriter& json) {
  if (value && std::isfinite(*value)) json.key(name).token(fmt::format("{}", *value));
}

void write_errors(const conformance::Finding& finding, JsonWriter& json) {
  const conformance::TensorErrors& errors = *finding.errors;
  json.begin_object().key("tensor").string(errors.tensor).key("elements").integer(errors.count);
  json.key("differing").integer(errors.differing).key("incomparable").integer(errors.incomparable);
  if (errors.are_numbers && errors.incomparable < errors.count) {
    write_figure("max_error", errors.largest, json);
    write_figure("mean_error", errors.mean, json);
    write_figure("max_relative_error", errors.largest_relative, json);
    if (errors.largest_ulps) json.key("max_ulp").integer(*errors.largest_ulps);
    write_figure("cosine", errors.cosine, json);
    write_figure("min_row_cosine", errors.lowest_row_cosine, json);
  }
  json.key("would_pass").begin_object();
  for (const auto& [key, value] : conformance::tolerances_that_would_pass(errors)) json.key(key).token(value);
  json.end_object().key("worst").begin_array();
  for (const auto& [index, expected, actual] : finding.differences)
    json.begin_object()
        .key("index")
        .string(index)
        .key("expected")
        .string(expected)
        .key("got")
        .string(actual)
        .end_object();
  json.end_array()
      .key("failing_row_count")
      .integer(errors.failing_row_count)
      .key("failing_rows")
      .begin_array();
  for (const std::size_t row : errors.failing_rows) json.integer(row);
  json.end_array().end_object();
}

void write_finding(const conformance::Finding& finding, const RerunFlags& flags, JsonWriter& json) {
  json.begin_object().key("message").string(finding.message);
  if (finding.at.line > 0) json.key("line").integer(finding.at.line).key("column").integer(finding.at.column);
  json.key("status").string(name_of(verdict_of(finding.severity)));
  if (finding.rule != nullptr)
    json.key("rule").string(finding.rule->id).key("level").string(name_of(finding.rule->level));
  if (finding.errors) write_errors(finding, json.key("errors"));
  if (finding.evidence) {
    json.key("request").strings(finding.evidence->request).key("reply").strings(finding.evidence->reply);
    if (const auto curl = curl_command(*finding.evidence, flags)) json.key("curl").string(*curl);
  }
  json.end_object();
}

void write_rules(const RunResult& run, JsonWriter& json) {
  const auto verdicts = verdicts_by_rule(run);
  json.begin_array();
  for (const conformance::Rule& rule : conformance::kRules) {
    if (rule.scope == conformance::Scope::kBackend && verdicts[conformance::index_of(rule)].empty()) continue;
    json.begin_object()
        .key("id")
        .string(rule.id)
        .key("level")
        .string(name_of(rule.level))
        .key("wires")
        .begin_object();
    for (const auto& [wire, verdict] : verdicts[conformance::index_of(rule)])
      json.key(wire).string(name_of(verdict));
    json.end_object().end_object();
  }
  json.end_array();
}

void write_case(const CaseResult& result, const RerunFlags& flags, JsonWriter& json) {
  json.begin_object().key("id").string(result.id).key("wire").string(result.wire);
  json.key("status").string(name_of(result.verdict));
  if (!result.file.empty())
    json.key("file").string(printable(result.file)).key("line").integer(result.at.line);
  json.key("seconds").token(fmt::format("{:.6f}", result.seconds));
  if (!result.reason.empty()) json.key("reason").string(result.reason);
  if (const auto saved = saved_files(result.findings); !saved.empty()) json.key("saved").strings(saved);
  if (!result.not_checked.empty()) json.key("not_checked").strings(result.not_checked);
  if (!result.caveats.empty()) json.key("caveats").strings(result.caveats);
  if (!result.findings.empty() && !result.wire.empty())
    json.key("rerun").string(rerun_command(result, flags));
  if (!result.findings.empty() && !result.file.empty())
    json.key("text").string(fmt::format("{}\n{}", place_of(result), failure_details(result, flags)));
  json.key("findings").begin_array();
  for (const conformance::Finding& finding : result.findings) write_finding(finding, flags, json);
  json.end_array().end_object();
}

}  // namespace

std::string json_report(const RunResult& run, const RerunFlags& flags) {
  JsonWriter json;
  json.begin_object().key("summary").begin_object();
  json.key("passed").integer(run.count(Verdict::kPassed)).key("failed").integer(run.count(Verdict::kFailed));
  json.key("skipped").integer(run.count(Verdict::kSkipped));
  json.key("warned").integer(run.count(Verdict::kWarned));
  json.key("known_failures").integer(run.count(Verdict::kKnownFailure)).end_object();
  if (run.error) json.key("error").string(*run.error);
  json.key("notes").strings(run.notes);
  json.key("cases").begin_array();
  for (const CaseResult& result : run.cases) {
    if (result.verdict != Verdict::kInapplicable) write_case(result, flags, json);
  }
  write_rules(run, json.end_array().key("rules"));
  return json.end_object().take() + "\n";
}

}  // namespace oipcheck::harness
