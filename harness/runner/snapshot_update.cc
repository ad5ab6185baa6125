#include "harness/runner/snapshot_update.h"

#include <filesystem>

#include "backends/tensor/text.h"
#include "conformance/checks/compare_tensors.h"
#include "fixtures/format/snapshots.h"
#include "fixtures/format/wire_support.h"
#include "harness/compare/judge_rows.h"

namespace oipcheck::harness {
namespace {

namespace fs = std::filesystem;

Wire wire_of(const CaseResult& result) {
  return kWires.at(std::ranges::find(kWireNames, result.wire) - kWireNames.begin());
}

// A broken rule does not spoil the outputs, and every stock server breaks some.
std::optional<std::string> failure_in(const CaseResult& result, std::size_t snapshot_count) {
  const bool is_complete = result.outputs.size() == snapshot_count;
  for (const conformance::Finding& finding : result.findings) {
    const bool is_about_the_protocol = finding.rule != nullptr && finding.evidence && is_complete;
    if (finding.severity == conformance::Severity::kFailure && !is_about_the_protocol) return finding.message;
  }
  if (!is_complete) return "the case did not get that far";
  return std::nullopt;
}

std::string differences(const fixtures::Exchange& exchange, const fixtures::ExpectedReply& expected,
                        const std::vector<Tensor>& outputs) {
  const std::optional<transport::RequestSummary::Inference> asked =
      transport::summarize(exchange.request, Wire::kDirect).inference;
  std::vector<std::string> messages;
  for (const conformance::Finding& finding : conformance::compare_outputs(
           exchange.data_set ? expectation_for_all_rows(expected, outputs) : expected, outputs,
           asked ? asked->classified_outputs : std::vector<std::string>()))
    messages.push_back(finding.message);
  return join(messages, "\n");
}

// Returns the results that have run. A run with the snapshot would skip a form that cannot carry what the
// others got.
std::vector<const CaseResult*> results_that_count(std::span<const CaseResult> results) {
  std::vector<const CaseResult*> counting;
  for (const CaseResult& result : results) {
    const auto is_beyond_its_form = [&](const std::vector<Tensor>& outputs) {
      return encoding_of(wire_of(result)) == Encoding::kJson &&
             fixtures::wire_support_for(outputs, wire_of(result)).level ==
                 fixtures::WireSupport::Level::kImpossible;
    };
    const auto shows_that = [&](const CaseResult& other) {
      return encoding_of(wire_of(other)) != Encoding::kJson &&
             std::ranges::any_of(other.outputs, is_beyond_its_form);
    };
    if (result.verdict != Verdict::kSkipped && std::ranges::none_of(results, shows_that))
      counting.push_back(&result);
  }
  return counting;
}

// Returns nothing if the snapshot can stay. `index` is its place among the case's.
std::optional<SnapshotChange> change_of(const fixtures::Exchange& exchange, std::size_t index,
                                        std::span<const CaseResult* const> results) {
  SnapshotChange change{exchange.snapshot->path};
  const Result<fixtures::ExpectedReply> present = fixtures::expecting_snapshot(exchange);
  if (present.ok()) {
    for (const CaseResult* result : results) {
      if (change.change.empty()) change.change = differences(exchange, *present, result->outputs[index]);
    }
    if (change.change.empty()) return std::nullopt;
  } else if (present.status().code() != Code::kNotFound) {
    change.change = "the earlier file could not be used: " + present.status().message();
  }

  // The last form is one that carries bytes, if any does.
  const CaseResult& source = *results.back();
  change.outputs = fixtures::outputs_to_record(exchange, source.outputs[index]);
  const Result<fixtures::ExpectedReply> planned = fixtures::expecting_snapshot(exchange, change.outputs);
  if (!planned.ok()) return SnapshotChange{.path = change.path, .obstacle = planned.status().message()};
  for (const CaseResult* result : results) {
    const std::string difference = differences(exchange, *planned, result->outputs[index]);
    if (difference.empty()) continue;
    const std::string who = result->wire == source.wire ? fmt::format("two runs on {}", source.wire)
                                                        : fmt::format("{} and {}", source.wire, result->wire);
    change.obstacle = fmt::format(
        "{} disagree; if the model varies, give it a 'tolerance' or 'ignore_outputs'\n{}", who, difference);
    break;
  }
  return change;
}

}  // namespace

std::vector<SnapshotChange> snapshot_changes(const fixtures::Case& scenario,
                                             std::span<const CaseResult> results) {
  const std::vector<const fixtures::Exchange*> exchanges = fixtures::exchanges_with_snapshots(scenario);
  const std::vector<const CaseResult*> counting = results_that_count(results);
  if (counting.empty()) return {};
  for (const CaseResult* result : counting) {
    if (const std::optional<std::string> failure = failure_in(*result, exchanges.size()))
      return {{.path = exchanges.front()->snapshot->path,
               .obstacle = fmt::format("on {}: {}", result->wire, *failure)}};
  }
  std::vector<SnapshotChange> changes;
  for (std::size_t index = 0; index < exchanges.size(); ++index) {
    if (auto change = change_of(*exchanges[index], index, counting)) changes.push_back(*std::move(change));
  }
  return changes;
}

std::vector<std::string> orphaned_snapshots(std::span<const fixtures::Case> cases) {
  std::set<fs::path> used;
  std::set<fs::path> loaded;
  std::map<fs::path, fs::path> folders;  // Each real path comes with the one that the user knows.
  for (const fixtures::Case& scenario : cases) {
    for (const fixtures::Exchange* exchange : fixtures::exchanges_with_snapshots(scenario))
      used.insert(fixtures::real_path(exchange->snapshot->path));
    if (scenario.built_in || !loaded.insert(fixtures::real_path(scenario.file)).second) continue;
    const fs::path folder = fixtures::path_beside(scenario.file, std::string(fixtures::kSnapshotFolder));
    folders.emplace(fixtures::real_path(fs::absolute(scenario.file).parent_path()), folder);
  }
  std::vector<std::string> orphans;
  std::error_code error;
  for (const auto& [real_folder, snapshots] : folders) {
    std::set<std::string> of_other_fixtures;
    for (const fs::directory_entry& entry : fs::directory_iterator(real_folder, error)) {
      if (fixtures::is_yaml(entry.path()) && !loaded.contains(fixtures::real_path(entry.path())))
        of_other_fixtures.insert(fixtures::snapshot_prefix_of(entry.path()));
    }
    for (const fs::directory_entry& entry : fs::directory_iterator(snapshots, error)) {
      const std::string name = entry.path().filename();
      if (name.ends_with(".npz") && !of_other_fixtures.contains(name.substr(0, name.find('.') + 1)) &&
          !used.contains(fixtures::real_path(entry.path())))
        orphans.push_back(entry.path());
    }
  }
  std::ranges::sort(orphans);
  return orphans;
}

}  // namespace oipcheck::harness
