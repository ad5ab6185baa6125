#include <sstream>

#include "backends/tensor/text.h"
#include "harness/reports/error_pictures.h"
#include "harness/reports/file_reports.h"

namespace oipcheck::harness {
namespace {

constexpr std::size_t kMaxDetailsShown = 200;
constexpr std::size_t kMaxPicturesShown = 20;

// It has no character that XML escapes.
constexpr const char* kStyle = R"(
:root { color-scheme: light dark; --line: #8884; --soft: #8881 }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 68rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2.2rem } h3 { margin: 0 } p { margin: .4rem 0 } a { color: inherit }
p, li, summary, td { overflow-wrap: anywhere }
table { border-collapse: collapse; margin: .5rem 0 }
th, td { border-bottom: 1px solid var(--line); padding: .15rem .7rem; text-align: left }
thead th { position: sticky; top: 0; background: Canvas }
.rules { width: 100% } .rules td { white-space: nowrap }
pre, code, .diff td { font: 13px/1.45 ui-monospace, monospace }
pre { background: var(--soft); padding: .5rem .7rem; margin: .4rem 0; white-space: pre-wrap; overflow-wrap: anywhere }
section { border-left: 4px solid var(--line); padding: .2rem 1rem; margin: 1.4rem 0 }
summary { cursor: pointer; margin: .3rem 0 } .quiet { opacity: .65 }
.passed { background: #2a42 } .failed { background: #e334 } .warned { background: #fa04 } .known-failure { background: #79c4 }
.pictures { display: flex; flex-wrap: wrap; gap: .5rem 2rem } figure { margin: .5rem 0; flex: 1 1 20rem; max-width: 31rem }
figcaption { font-size: 13px; opacity: .75 } svg { width: 100% } svg text { font-size: 11px; fill: currentColor }
.bar { fill: #d43 } .exact { fill: #3a5 } .incomparable { fill: #94d } .frame { fill: var(--soft); stroke: var(--line) }
span[class] { padding: .1rem .5rem; margin-right: .5rem; border-radius: .3rem; display: inline-block }
)";

void add_text(Element parent, const std::string& text) {
  parent.append_child(pugi::node_pcdata).set_value(text.c_str());
}

Element add_table(Element parent, const std::vector<std::string>& headings, const char* style) {
  const Element table = add(parent, "table", "", style);
  const Element row = add(add(table, "thead"), "tr");
  for (const std::string& heading : headings) add(row, "th", heading);
  return add(table, "tbody");
}

void add_summary(Element body, const RunResult& run) {
  const Element counts = add(body, "p");
  for (const Verdict verdict :
       {Verdict::kFailed, Verdict::kWarned, Verdict::kKnownFailure, Verdict::kPassed, Verdict::kSkipped}) {
    const std::size_t count = run.count(verdict);
    add(counts, "span",
        verdict == Verdict::kKnownFailure ? count_of(count, "known failure")
                                          : fmt::format("{} {}", count, name_of(verdict)),
        count > 0 ? name_of(verdict) : "quiet");
  }
  if (run.error) add(add(body, "p"), "span", "The run is incomplete: " + *run.error, "failed");
}

void add_notes(Element body, const RunResult& run) {
  std::set<std::string> caveats;
  for (const CaseResult& result : run.cases) caveats.insert(result.caveats.begin(), result.caveats.end());
  if (run.notes.empty() && caveats.empty()) return;
  add(body, "h2", "Notes");
  const Element notes = add(body, "ul");
  for (const std::string& note : run.notes) add(notes, "li", note);
  for (const std::string& caveat : caveats) add(notes, "li", caveat);
}

void add_rule_table(Element body, const RunResult& run) {
  std::vector<std::string> wires;
  for (const std::string_view wire : kWireNames) {
    if (std::ranges::count(run.cases, wire, &CaseResult::wire) > 0) wires.emplace_back(wire);
  }
  std::vector<std::string> headings{"Rule", "Level"};
  headings.insert(headings.end(), wires.begin(), wires.end());
  add(body, "h2", "Rules");
  add(body, "p",
      "A blank means that the rule did not come into play. Calls with no tensors count as rest-json and "
      "grpc-typed.",
      "quiet");
  const Element table = add_table(body, headings, "rules");
  const auto verdicts = verdicts_by_rule(run);
  for (const conformance::Rule& rule : conformance::kRules) {
    if (rule.scope == conformance::Scope::kBackend && verdicts[conformance::index_of(rule)].empty()) continue;
    Element row = add(table, "tr");
    row.append_attribute("title") = std::string(rule.statement).c_str();
    add(add(row, "td"), "code", rule.id);
    add(row, "td", name_of(rule.level), "quiet");
    for (const std::string& wire : wires) {
      const auto found = verdicts[conformance::index_of(rule)].find(wire);
      if (found == verdicts[conformance::index_of(rule)].end()) {
        add(row, "td");
      } else if (found->second == Verdict::kPassed) {
        add(row, "td", "passed", "passed");
      } else {
        add(add(row, "td", "", name_of(found->second)), "a", name_of(found->second))
            .append_attribute("href") = fmt::format("#{}", rule.id).c_str();
      }
    }
  }
}

void add_verdict(Element parent, conformance::Severity severity) {
  const std::string_view verdict = name_of(verdict_of(severity));
  add(parent, "span", verdict, verdict);
}

// The elements that differ become a table, in the place of the lines that list them.
void add_message(Element parent, const conformance::Finding& finding) {
  if (finding.differences.empty()) {
    add(parent, "pre", finding.message);
    return;
  }
  add(parent, "pre", first_line(finding.message));
  const Element table = add_table(parent, {"Element", "Expected", "Got"}, "diff");
  std::size_t line_end = finding.message.find('\n');
  for (const conformance::ElementDifference& difference : finding.differences) {
    const Element row = add(table, "tr");
    add(row, "td", difference.index);
    add(row, "td", difference.expected, "passed");
    add(row, "td", difference.actual, "failed");
    if (line_end != std::string::npos) line_end = finding.message.find('\n', line_end + 1);
  }
  if (line_end == std::string::npos) return;
  std::istringstream rest(finding.message.substr(line_end + 1));
  for (std::string line; std::getline(rest, line);) add(parent, "p", trim(line));
}

void add_sighting(Element section, const Sighting& seen, const RerunFlags& flags, std::size_t place) {
  const conformance::Finding& finding = *seen.finding;
  Element details = add(section, "details");
  if (place == 0) details.append_attribute("open") = "";
  const Element summary = add(details, "summary");
  // A finding with a rule has its verdict in the rule's heading.
  if (finding.rule == nullptr) add_verdict(summary, finding.severity);
  add(summary, "code", seen.result->id);
  add_message(details, finding);
  if (finding.errors && place < kMaxPicturesShown) add_error_pictures(details, *finding.errors);
  const auto labelled = [&](const char* label, const std::string& text) {
    add(details, "p", label, "quiet");
    add(details, "pre", text);
  };
  if (seen.result->verdict == Verdict::kKnownFailure) labelled("Known because", seen.result->reason);
  if (finding.evidence) {
    labelled("Request", join(finding.evidence->request, "\n"));
    labelled("Reply", join(finding.evidence->reply, "\n"));
    if (const auto curl = curl_command(*finding.evidence, flags)) labelled("Send it again", *curl);
  }
  if (!finding.saved.empty()) labelled("Saved as", finding.saved);
  if (!seen.result->wire.empty()) labelled("Rerun", rerun_command(*seen.result, flags));
}

void add_sightings(Element section, std::span<const Sighting> sightings, const RerunFlags& flags) {
  const std::size_t shown = std::min(sightings.size(), kMaxDetailsShown);
  for (std::size_t i = 0; i < shown; ++i) add_sighting(section, sightings[i], flags, i);
  if (shown < sightings.size()) add(section, "p", fmt::format("and {} more", sightings.size() - shown));
}

void add_breach(Element body, const Breach& breach, const RerunFlags& flags) {
  Element section = add(body, "section");
  section.append_attribute("id") = std::string(breach.rule->id).c_str();
  const Element heading = add(section, "h3");
  add_verdict(heading, breach.severity());
  add_text(heading, std::string(breach.rule->id));
  add(section, "p", fmt::format("{} ({})", breach.rule->statement, extent_of(breach)));
  add(section, "p", fmt::format("Remedy: {}", breach.rule->remedy));
  add(section, "p", fmt::format("Source: {}", breach.rule->source), "quiet");
  add_sightings(section, breach.sightings, flags);
}

void add_unmet_expectations(Element body, std::span<const Sighting> sightings, const RerunFlags& flags) {
  if (sightings.empty()) return;
  add(body, "h2", "Unmet expectations");
  add_sightings(add(body, "section"), sightings, flags);
}

// Whichever of the two parts has a failure comes before one that has only warnings and known failures.
void add_findings(Element body, const RunResult& run, const RerunFlags& flags) {
  std::vector<Sighting> unruled;
  for (const CaseResult& result : run.cases) {
    for (const conformance::Finding& finding : result.findings) {
      if (finding.rule == nullptr) unruled.push_back({&result, &finding});
    }
  }
  std::ranges::stable_sort(unruled, std::greater<>(),
                           [](const Sighting& seen) { return seen.finding->severity; });
  const bool unruled_first =
      !unruled.empty() && unruled.front().finding->severity == conformance::Severity::kFailure;
  if (unruled_first) add_unmet_expectations(body, unruled, flags);
  const std::vector<Breach> breaches = breaches_of(run);
  if (!breaches.empty()) add(body, "h2", "Broken rules");
  for (const Breach& breach : breaches) add_breach(body, breach, flags);
  if (!unruled_first) add_unmet_expectations(body, unruled, flags);
}

void add_skips(Element body, const RunResult& run) {
  std::map<std::string, std::size_t> reasons;
  for (const CaseResult& result : run.cases) {
    if (result.verdict == Verdict::kSkipped) ++reasons[result.reason];
  }
  if (reasons.empty()) return;
  add(body, "h2", "Skipped");
  const Element table = add_table(body, {"Cases", "Reason"}, "skips");
  for (const auto& [reason, count] : reasons) {
    const Element row = add(table, "tr");
    add(row, "td", std::to_string(count));
    add(row, "td", reason);
  }
}

}  // namespace

std::string html_report(const RunResult& run, const RerunFlags& flags) {
  pugi::xml_document document;
  document.append_child(pugi::node_doctype).set_value("html");
  Element html = add(document, "html");
  html.append_attribute("lang") = "en";
  Element head = add(html, "head");
  head.append_child("meta").append_attribute("charset") = "utf-8";
  for (const auto& [key, name, content] :
       {std::tuple("name", "viewport", "width=device-width"),
        {"http-equiv", "Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'"}}) {
    Element meta = head.append_child("meta");
    meta.append_attribute(key) = name;
    meta.append_attribute("content") = content;
  }
  add(head, "title", "oipcheck report");
  add(head, "style", kStyle);
  const Element body = add(html, "body");
  add(body, "h1", "oipcheck report");
  add_summary(body, run);
  add_findings(body, run, flags);
  add_notes(body, run);
  add_rule_table(body, run);
  add_skips(body, run);
  std::ostringstream text;
  document.save(text, "", pugi::format_raw | pugi::format_no_declaration);
  return text.str() + "\n";
}

}  // namespace oipcheck::harness
