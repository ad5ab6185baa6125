#include <pugixml.hpp>
#include <sstream>

#include "backends/tensor/text.h"
#include "harness/reports/file_reports.h"

namespace oipcheck::harness {
namespace {

void set(pugi::xml_node node, const char* name, const std::string& value) {
  node.append_attribute(name) = value.c_str();
}

void add_case(const CaseResult& result, const RerunFlags& flags, pugi::xml_node suite) {
  pugi::xml_node test = suite.append_child("testcase");
  set(test, "name", result.id);
  set(test, "classname", result.id.substr(0, result.id.find('/', result.id.find('/') + 1)));
  if (!result.file.empty()) {
    set(test, "file", printable(result.file));
    set(test, "line", std::to_string(result.at.line));
  }
  set(test, "time", fmt::format("{:.6f}", result.seconds));
  if (result.verdict == Verdict::kFailed) {
    const conformance::Finding& first =
        *std::ranges::find(result.findings, conformance::Severity::kFailure, &conformance::Finding::severity);
    const pugi::xml_node failure = test.append_child("failure");
    set(failure, "message", first_line(first.message));
    if (first.rule != nullptr) set(failure, "type", std::string(first.rule->id));
    failure.text() = (place_of(result) + "\n" + failure_details(result, flags)).c_str();
  } else if (result.verdict == Verdict::kWarned) {
    test.append_child("system-err").text() = ("warning:\n" + failure_details(result, flags)).c_str();
  } else if (result.verdict != Verdict::kPassed) {
    set(test.append_child("skipped"), "message",
        (result.verdict == Verdict::kKnownFailure ? "known failure: " : "") + result.reason);
  }
  std::vector<std::string> lines(result.caveats.begin(), result.caveats.end());
  if (!result.not_checked.empty()) {
    const std::vector<std::string> keys(result.not_checked.begin(), result.not_checked.end());
    lines.push_back("not checked: " + join(keys, ", "));
  }
  if (!lines.empty()) test.append_child("system-out").text() = join(lines, "\n").c_str();
}

}  // namespace

std::string junit_report(const RunResult& run, const RerunFlags& flags) {
  pugi::xml_document document;
  pugi::xml_node root = document.append_child("testsuites");
  pugi::xml_node suite = root.append_child("testsuite");
  double seconds = 0;
  for (const CaseResult& result : run.cases) {
    if (result.verdict != Verdict::kInapplicable) add_case(result, flags, suite);
    seconds += result.seconds;
  }
  // Without this, a run that lost its server would look like one with many skips.
  const std::size_t errors = run.error ? 1 : 0;
  if (run.error) {
    pugi::xml_node test = suite.append_child("testcase");
    set(test, "name", "the run");
    set(test, "classname", "oipcheck");
    set(test.append_child("error"), "message", *run.error);
  }
  for (const pugi::xml_node node : {root, suite}) {
    set(node, "name", "oipcheck");
    set(node, "tests", std::to_string(run.cases.size() - run.count(Verdict::kInapplicable) + errors));
    set(node, "failures", std::to_string(run.count(Verdict::kFailed)));
    set(node, "errors", std::to_string(errors));
    set(node, "skipped", std::to_string(run.count(Verdict::kSkipped) + run.count(Verdict::kKnownFailure)));
    set(node, "time", fmt::format("{:.6f}", seconds));
  }
  std::ostringstream text;
  document.save(text, "  ");
  return text.str();
}

}  // namespace oipcheck::harness
