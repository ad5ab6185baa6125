#include "harness/compare/judge_engine.h"

#include <map>

#include "backends/tensor/text.h"
#include "conformance/checks/compare_tensors.h"
#include "fixtures/format/diagnostics.h"

namespace oipcheck::harness {
namespace {

std::string format_batches(const fixtures::Batches& batches) {
  std::vector<std::string> parts;
  for (const Shape& rows : batches) parts.push_back(format_shape(rows));
  return "[" + join(parts, ",") + "]";
}

std::string route_of(backends::Location from, backends::Location to) {
  return fmt::format("from {} to {}", name_of(from), name_of(to));
}

void judge_copies(std::string_view path,
                  const std::optional<fixtures::Located<std::vector<fixtures::ExpectedCopies>>>& expected,
                  const std::vector<backends::CopyRecord>& copies, conformance::Findings& findings) {
  if (!expected) return;
  struct Tally {
    std::size_t count = 0;
    std::size_t bytes = 0;
    std::optional<backends::CopyMethod> other_method;
    fixtures::ExpectedCopies expected;  // No copy is expected on a route that is not listed.
  };
  std::map<std::string, Tally> routes;
  for (const fixtures::ExpectedCopies& route : expected->value)
    routes[route_of(route.from, route.to)].expected = route;
  for (const backends::CopyRecord& copy : copies) {
    Tally& tally = routes[route_of(copy.from, copy.to)];
    ++tally.count;
    tally.bytes += copy.size_bytes;
    if (tally.expected.method && tally.expected.method != copy.method) tally.other_method = copy.method;
  }
  for (const auto& [route, tally] : routes) {
    if (tally.other_method) {
      findings.push_back(
          {expected->at, fmt::format("copies of {} {}: expected by {}, got by {}", path, route,
                                     name_of(*tally.expected.method), name_of(*tally.other_method))});
    }
    const std::optional<std::size_t>& bytes = tally.expected.total_bytes;
    if (tally.count == tally.expected.count && tally.bytes == bytes.value_or(tally.bytes)) continue;
    findings.push_back({expected->at, fmt::format("copies of {} {}: expected {}{}, got {} ({})", path, route,
                                                  tally.expected.count,
                                                  bytes ? fmt::format(" ({})", count_of(*bytes, "byte")) : "",
                                                  tally.count, count_of(tally.bytes, "byte"))});
  }
}

conformance::Findings judge_state(const fixtures::ExpectedState& expected,
                                  const Result<std::optional<std::vector<Tensor>>>& state) {
  conformance::Findings findings;
  if (!state.ok()) {
    findings.push_back({expected.at, printable(state.status().message())});
  } else if (const auto& tensors = *state; expected.tensors && tensors) {
    findings = conformance::compare_tensors(*expected.tensors, *tensors, "state", expected.at);
  } else if (expected.tensors || tensors) {
    findings.push_back({expected.at, tensors ? "it is still open" : "it is not open"});
  }
  for (conformance::Finding& finding : findings)
    finding.message =
        fmt::format("state of sequence {}:\n{}", describe(expected.sequence_id), finding.message);
  return findings;
}

// A name that is listed several times stands for so many values, in their order.
void judge_inner_tensor(std::span<const fixtures::ExpectedTensor* const> expected,
                        const std::map<std::string, conformance::InnerTensor>& written,
                        conformance::Findings& findings) {
  const std::string& name = expected.front()->tensor.name;
  const fixtures::Position at = expected.front()->at;
  const auto found = written.find(name);
  if (found == written.end()) {
    std::vector<std::string_view> names;
    names.reserve(written.size());
    for (const auto& [other, tensor] : written) names.push_back(other);
    const std::string hint = names.empty() ? "the case has no ensemble" : fixtures::hint_for(name, names);
    findings.push_back(
        {at, fmt::format("no step writes the inner tensor {}; {}", cite(name), printable(hint))});
    return;
  }
  const auto& [writer, values] = found->second;
  if (values.size() != expected.size()) {
    findings.push_back({at, fmt::format("{}: expected {} of the inner tensor {}, got {}", writer,
                                        count_of(expected.size(), "value"), cite(name), values.size())});
    return;
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    for (conformance::Finding& finding :
         conformance::compare_tensors({expected[i], 1}, {&values[i], 1}, "inner tensor", at)) {
      finding.message.insert(0, writer + ":\n");
      findings.push_back(std::move(finding));
    }
  }
}

void judge_inner_tensors(const fixtures::ExpectedEngine& expected, const conformance::EngineRecord& record,
                         conformance::Findings& findings) {
  std::map<std::string, std::vector<const fixtures::ExpectedTensor*>> by_name;
  for (const fixtures::ExpectedTensor& tensor : expected.inner_tensors)
    by_name[tensor.tensor.name].push_back(&tensor);
  for (const fixtures::ExpectedTensor& tensor : expected.inner_tensors) {
    if (const auto values = by_name.extract(tensor.tensor.name))
      judge_inner_tensor(values.mapped(), record.inner_tensors, findings);
  }
}

}  // namespace

conformance::Findings judge_engine(const fixtures::Step& step, const conformance::EngineRecord& record) {
  const fixtures::ExpectedEngine& expected = step.expect;
  conformance::Findings findings;
  if (expected.batches && expected.batches->value != record.batches) {
    findings.push_back({expected.batches->at,
                        fmt::format("batches: expected {}, got {}", format_batches(expected.batches->value),
                                    format_batches(record.batches))});
  }
  if (expected.waited && expected.waited->value != record.waited) {
    findings.push_back(
        {expected.waited->at, fmt::format("waited: expected {}us, got {}us", expected.waited->value.count(),
                                          record.waited.count())});
  }
  judge_copies("inputs", expected.copies.inputs, record.device_calls.inputs.copies, findings);
  judge_copies("outputs", expected.copies.outputs, record.device_calls.outputs.copies, findings);
  for (std::size_t i = 0; i < expected.states.size(); ++i)
    conformance::append(findings, judge_state(expected.states[i], record.states.at(i)));
  judge_inner_tensors(expected, record, findings);
  for (const std::string& reason : record.idle_faults)
    findings.push_back(conformance::finding_of(conformance::Symptom::kIdleFault, step.at,
                                               "a fault never struck: " + reason));
  return findings;
}

std::vector<std::string> engine_expectations_of(const fixtures::Step& step) {
  std::vector<std::string> keys;
  if (step.expect.batches) keys.emplace_back("batches");
  if (step.expect.waited) keys.emplace_back("waited");
  if (step.expect.copies.inputs || step.expect.copies.outputs) keys.emplace_back("copies");
  if (!step.expect.states.empty()) keys.emplace_back("state");
  if (!step.expect.inner_tensors.empty()) keys.emplace_back("inner_tensors");
  return keys;
}

}  // namespace oipcheck::harness
