#include <array>

#include "backends/codecs/json_writer.h"
#include "backends/tensor/text.h"
#include "harness/reports/file_reports.h"

namespace oipcheck {
namespace {

// In the order of Verdict.
constexpr std::array kStatuses{"passed", "failed", "skipped", "known-failure"};

void write_case(const CaseResult& result, const RerunFlags& flags, JsonWriter& json) {
  json.begin_object().key("id").string(result.id).key("wire").string(result.wire);
  json.key("status").string(kStatuses.at(static_cast<std::size_t>(result.verdict)));
  json.key("file").string(printable(result.file)).key("line").integer(result.at.line);
  json.key("seconds").token(fmt::format("{:.6f}", result.seconds));
  if (!result.reason.empty()) json.key("reason").string(result.reason);
  if (!result.not_checked.empty()) json.key("not_checked").strings(result.not_checked);
  if (!result.findings.empty() && !result.wire.empty())
    json.key("rerun").string(rerun_command(result, flags));
  json.key("findings").begin_array();
  for (const Finding& finding : result.findings) {
    json.begin_object().key("message").string(finding.message);
    json.key("line").integer(finding.at.line).key("column").integer(finding.at.column).end_object();
  }
  json.end_array().end_object();
}

}  // namespace

std::string json_report(const RunResult& run, const RerunFlags& flags) {
  JsonWriter json;
  json.begin_object().key("summary").begin_object();
  json.key("passed").integer(run.count(Verdict::kPassed)).key("failed").integer(run.count(Verdict::kFailed));
  json.key("skipped").integer(run.count(Verdict::kSkipped));
  // A fixture's expectations hold or fail; none merely warns.
  json.key("warned").integer(0);
  json.key("known_failures").integer(run.count(Verdict::kKnownFailure)).end_object();
  if (run.error) json.key("error").string(*run.error);
  json.key("cases").begin_array();
  for (const CaseResult& result : run.cases) write_case(result, flags, json);
  return json.end_array().end_object().take() + "\n";
}

}  // namespace oipcheck
