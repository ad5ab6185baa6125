#include "harness/compare/judge_stream.h"

#include "backends/tensor/element.h"
#include "backends/tensor/text.h"

namespace oipcheck::harness {
namespace {

constexpr std::size_t kTextBytesShown = 400;

std::string describe_difference(std::string_view expected, std::string_view actual) {
  constexpr std::size_t kBytesBefore = 30;
  constexpr std::size_t kBytesAfter = 50;
  std::size_t place = std::ranges::mismatch(expected, actual).in1 - expected.begin();
  place -= unfinished_bytes_of(expected.substr(0, place));
  std::size_t start = place - std::min(place, kBytesBefore);
  start -= unfinished_bytes_of(expected.substr(0, start));
  const auto show = [&](std::string_view text) {
    return fmt::format("'{}{}'", start > 0 ? "..." : "",
                       excerpt(text.substr(start), place - start + kBytesAfter));
  };
  // A baseline goes by the first line.
  return fmt::format("the text differs from byte {}, where it goes on with {}\n  expected {}\n  got      {}",
                     place, place == actual.size() ? "nothing" : cite(actual.substr(place)), show(expected),
                     show(actual));
}

// A response with no outputs, such as a sign of life, ends nobody's wait. It counts only if all are like it.
std::vector<backends::Duration> arrivals_that_count(std::span<const transport::Reply> replies) {
  const bool all_count = std::ranges::all_of(replies, &transport::Reply::is_empty_response);
  std::vector<backends::Duration> arrivals;
  for (const transport::Reply& reply : replies) {
    if (all_count || !reply.is_empty_response()) arrivals.push_back(reply.arrival);
  }
  return arrivals;
}

void convert_if_possible(DataType datatype, Tensor& tensor) {
  if (tensor.datatype == datatype) return;
  std::string bytes;
  for (ElementCursor cursor(tensor); !cursor.done();) {
    std::string number;
    append_element_text(tensor.datatype, cursor.next(), number);
    if (!parse_element(datatype, number, bytes).ok()) return;
  }
  tensor.datatype = datatype;
  tensor.bytes = std::move(bytes);
}

}  // namespace

fixtures::ResponseList responses_with_outputs(std::span<const transport::Reply> replies) {
  fixtures::ResponseList responses;
  for (const transport::Reply& reply : replies) {
    if (reply.succeeded() && reply.response.ok() && !reply.response->outputs.empty())
      responses.push_back(&*reply.response);
  }
  return responses;
}

void read_numbers_as_expected(const fixtures::ExpectedReply& expected, transport::Reply& reply) {
  const bool names_datatypes = reply.body.find(R"("datatype")") != std::string::npos;
  if (!expected.outputs || !reply.response.ok() || names_datatypes) return;
  const auto is_a_number = [](DataType datatype) {
    return datatype == DataType::kInt64 || datatype == DataType::kFp64;
  };
  for (const fixtures::ExpectedTensor& wanted : *expected.outputs) {
    for (Tensor& output : reply.response->outputs) {
      if (output.name != wanted.tensor.name || wanted.any_datatype) continue;
      if (is_a_number(output.datatype) && is_a_number(wanted.tensor.datatype))
        convert_if_possible(wanted.tensor.datatype, output);
    }
  }
}

conformance::Findings judge_count(const fixtures::Exchange& exchange, std::size_t count) {
  const fixtures::ExpectedStream& expected = exchange.of_the_stream;
  // With no response, nothing that the case says of them would be checked.
  const auto [least, most] = expected.count.value_or(
      std::pair<std::size_t, std::size_t>(expected.needs_a_response() ? 1 : 0, SIZE_MAX));
  if (count >= least && count <= most) return {};
  std::string wanted = fmt::format("{} to {} responses", least, most);
  if (least == most) wanted = count_of(least, "response");
  if (!expected.count) wanted = "a response";
  return {conformance::finding_of(conformance::Symptom::kMissingTensor, exchange.expect.at,
                                  fmt::format("expected {}, got {}", wanted, count))};
}

conformance::Findings judge_text(const fixtures::Exchange& exchange, std::string_view text) {
  const fixtures::ExpectedJoinedText& expected = *exchange.of_the_stream.text;
  conformance::Findings findings;
  const auto add = [&](conformance::Symptom symptom, std::string message) {
    findings.push_back(conformance::finding_of(symptom, exchange.expect.at, std::move(message)));
  };
  if (text.find(expected.part.contains) == std::string_view::npos)
    add(conformance::Symptom::kBeyondLimits,
        fmt::format("the text does not contain {}; it is '{}'", cite(expected.part.contains),
                    excerpt(text, kTextBytesShown)));
  if (expected.part.matches && !expected.part.matches->is_found_in(text))
    add(conformance::Symptom::kBeyondLimits,
        fmt::format("the text has no match of {}; it is '{}'", cite(expected.part.matches->text()),
                    excerpt(text, kTextBytesShown)));
  if (expected.whole && text != *expected.whole)
    add(conformance::Symptom::kElements, describe_difference(*expected.whole, text));
  return findings;
}

conformance::Findings judge_pace(const fixtures::Exchange& exchange,
                                 std::span<const transport::Reply> replies) {
  using Milliseconds = std::chrono::duration<double, std::milli>;
  const fixtures::ExpectedStream& expected = exchange.of_the_stream;
  conformance::Findings findings;
  const auto check = [&](std::optional<backends::Duration> limit, std::string_view what,
                         backends::Duration took, const std::string& detail) {
    if (!limit || took <= *limit) return;
    findings.push_back(conformance::finding_of(
        conformance::Symptom::kLate, exchange.expect.at,
        fmt::format("expected {} within {:g} ms, but it took {:g} ms{}", what, Milliseconds(*limit).count(),
                    Milliseconds(took).count(), detail)));
  };
  const std::vector<backends::Duration> arrivals = arrivals_that_count(replies);
  if (arrivals.empty()) return findings;
  check(expected.first_within, "the first response", arrivals.front(), "");
  std::size_t slowest = 0;
  backends::Duration longest_gap(0);
  for (std::size_t turn = 1; turn < arrivals.size(); ++turn) {
    const backends::Duration gap = arrivals[turn] - arrivals[turn - 1];
    if (gap <= longest_gap) continue;
    slowest = turn;
    longest_gap = gap;
  }
  check(expected.next_within, "each next response", longest_gap,
        fmt::format("\nthat was the wait for response {} of {}", slowest + 1, arrivals.size()));
  return findings;
}

}  // namespace oipcheck::harness
