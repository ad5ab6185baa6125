#include "harness/runner/fixture_limits.h"

namespace oipcheck::harness {
namespace {

void keep_only_limits(const NameMap& new_names, bool keeps_tolerances, fixtures::ExpectedReply& expected) {
  for (fixtures::ExpectedReply& alternative : expected.any_of)
    keep_only_limits(new_names, keeps_tolerances, alternative);
  for (std::string& name : expected.ignored_outputs) name = mapped(new_names, name);
  if (!keeps_tolerances) expected.tolerance.reset();
  if (!expected.outputs) return;
  for (fixtures::ExpectedTensor& output : *expected.outputs) {
    output = {.at = output.at,
              .tensor = {mapped(new_names, output.tensor.name), output.tensor.datatype, {0}},
              .tolerance = keeps_tolerances ? output.tolerance : std::nullopt,
              .any_contents = true,
              .any_datatype = true,
              .finite = output.finite,
              .range = output.range,
              .matches = output.matches};
  }
}

}  // namespace

void drop_expected_answers(const NameMap& new_names, fixtures::Exchange& exchange) {
  keep_only_limits(new_names, exchange.snapshot.has_value(), exchange.expect);
  if (exchange.has_a_snapshot_of_text()) exchange.expect.outputs.reset();
  exchange.snapshot.reset();
  if (exchange.of_the_stream.each) keep_only_limits(new_names, false, *exchange.of_the_stream.each);
  if (std::optional<fixtures::ExpectedJoinedText>& text = exchange.of_the_stream.text) {
    text->whole.reset();
    text->output = mapped(new_names, text->output);
  }
  if (!exchange.responses) return;
  for (fixtures::ExpectedReply& response : *exchange.responses) keep_only_limits(new_names, false, response);
}

void add_limits(const fixtures::ExpectedReply& written, bool with_tolerances,
                fixtures::ExpectedReply& expected) {
  for (const std::string& name : written.ignored_outputs) {
    expected.ignored_outputs.push_back(name);
    std::erase_if(*expected.outputs,
                  [&](const fixtures::ExpectedTensor& any) { return any.tensor.name == name; });
  }
  if (with_tolerances) expected.tolerance = written.tolerance;
  for (fixtures::ExpectedTensor& output : *expected.outputs) {
    if (with_tolerances && written.tolerance) output.loose = true;
    if (!written.outputs) continue;
    for (const fixtures::ExpectedTensor& limits : *written.outputs) {
      if (limits.tensor.name != output.tensor.name) continue;
      output.finite = limits.finite;
      output.range = limits.range;
      output.matches = limits.matches;
      if (!with_tolerances || !limits.tolerance) continue;
      output.tolerance = limits.tolerance;
      output.loose = true;
    }
  }
}

}  // namespace oipcheck::harness
