// These are the parts of CaseJudge for the responses on a stream.
#include "backends/tensor/text.h"
#include "conformance/conversation/serving.h"
#include "harness/compare/judge_reply.h"
#include "harness/compare/judge_stream.h"
#include "harness/runner/case_judge.h"

namespace oipcheck::harness {

bool CaseJudge::judge_stream(std::size_t index, const fixtures::Step& step,
                             const transport::StreamReply& stream) {
  for (const std::vector<transport::Reply>& replies : stream.by_request) {
    if (std::ranges::any_of(replies, &transport::Reply::succeeded)) result_.inferred = true;
  }
  if (!stream.end.succeeded()) {
    conformance::Finding finding = finding_of_failure(step.at, stream.end);
    finding.message.insert(0, stream.end.answered() ? "the stream ended with " : "the stream broke off: ");
    add_proof(finding, stream.end, nullptr);
    result_.findings.push_back(std::move(finding));
    return false;
  }
  if (step.exchanges.front().generates())
    conformance::append(result_.findings, broken_rules(step.exchanges.front(), stream.end));
  // Where no rules are checked, what a client would lose is still a difference.
  if (settings_.expectations_only && !stream.framing.ok()) {
    add_stream_finding({index, 0}, {step.at, stream.framing.message()}, stream);
    return false;
  }
  bool met = stream.strays.empty();
  if (!met) {
    result_.findings.push_back(
        {step.at, fmt::format("{} on the stream had no request's id; the first was {}",
                              count_of(stream.strays.size(), "message"), describe(stream.strays.front()))});
  }
  for (std::size_t i = 0; i < step.exchanges.size(); ++i) {
    if (!judge_request({index, i}, step.exchanges[i], stream)) met = false;
  }
  return met;
}

void CaseJudge::add_miscount(Place place, const fixtures::Exchange& exchange, std::size_t expected_count,
                             const transport::StreamReply& stream) {
  const std::vector<transport::Reply>& replies = stream.by_request[place.exchange];
  conformance::Finding finding = finding_of_miscount(exchange.expect.at, expected_count, replies);
  // A generated request has no line in a file to tell it from the others.
  if (settings_.generated && stream.by_request.size() > 1)
    finding.message.insert(
        0, fmt::format("request {} of {} on the stream: ", place.exchange + 1, stream.by_request.size()));
  if (replies.size() > 1 && exchange.expects_one_response() && !exchange.responses && !settings_.generated &&
      settings_.reference_replies == nullptr && !exchange.expect.error)
    finding.message += "\nfor any number of responses, write 'each', 'text' or 'count'";
  add_stream_finding(place, std::move(finding), stream);
}

void CaseJudge::add_stream_finding(Place place, conformance::Finding finding,
                                   const transport::StreamReply& stream) {
  const std::vector<transport::Reply>& replies = stream.by_request[place.exchange];
  const transport::Reply* from_reference = reference_reply(place, replies.size());
  if (stream.end.on_rest() && !stream.was_left) {
    add_proof(finding, stream.http_reply(), nullptr);
  } else if (replies.empty()) {
    // The end of a stream has the first request as its evidence, and no message of its own.
    add_proof(finding, stream.end, from_reference);
    finding.evidence->reply = {"the stream ended with OK"};
    if (place.exchange > 0) finding.evidence.reset();
  } else {
    add_proof(finding, replies.back(), from_reference);
  }
  result_.findings.push_back(std::move(finding));
}

bool CaseJudge::judge_request(Place place, const fixtures::Exchange& exchange,
                              const transport::StreamReply& stream) {
  const std::vector<transport::Reply>& replies = stream.by_request[place.exchange];
  const bool is_listed = exchange.responses || exchange.expects_one_response() || settings_.generated;
  if (!(is_listed ? judge_listed(place, exchange, stream) : judge_unlisted(place, exchange, stream)))
    return false;
  conformance::Findings findings;
  if (const std::optional<std::size_t> count = exchange.of_the_stream.cancel_after;
      count && !stream.was_left) {
    findings.push_back({exchange.expect.at,
                        fmt::format("the request was to be cancelled after {}, but it ended with {}",
                                    count_of(*count, "response"), responses_with_outputs(replies).size())});
  } else if (exchange.of_the_stream.text) {
    findings = judge_joined_text(exchange, replies);
  }
  const bool met = findings.empty();
  conformance::append(findings, judge_pace(exchange, replies));
  for (conformance::Finding& finding : findings) add_stream_finding(place, std::move(finding), stream);
  return met;
}

bool CaseJudge::judge_listed(Place place, fixtures::Exchange exchange, const transport::StreamReply& stream) {
  const std::vector<transport::Reply>& replies = stream.by_request[place.exchange];
  const std::size_t unlisted_count = settings_.generated ? replies.size() : 1;
  const std::vector<fixtures::ExpectedReply> expected =
      exchange.responses.value_or(std::vector(unlisted_count, exchange.expect));
  if (replies.size() != expected.size()) {
    add_miscount(place, exchange, expected.size(), stream);
    return false;
  }
  if (exchange.has_a_snapshot_of_text()) exchange.snapshot.reset();
  bool met = true;
  for (std::size_t turn = 0; turn < replies.size(); ++turn) {
    transport::Reply reply = replies[turn];
    // One of a decoupled model's responses need not have every output.
    reply.asked.inference->whole = !exchange.responses && !settings_.generated;
    exchange.expect = expected[turn];
    if (exchange.generates()) read_numbers_as_expected(exchange.expect, reply);
    if (!judge(exchange, reply, reference_reply(place, turn))) met = false;
  }
  return met;
}

bool CaseJudge::judge_unlisted(Place place, const fixtures::Exchange& exchange,
                               const transport::StreamReply& stream) {
  const std::vector<transport::Reply>& replies = stream.by_request[place.exchange];
  const fixtures::ExpectedStream& expected = exchange.of_the_stream;
  const fixtures::ExpectedReply success{.at = exchange.expect.at, .rule = exchange.expect.rule};
  fixtures::Exchange one{exchange.request};
  std::set<const conformance::Rule*> broken;
  for (std::size_t turn = 0; turn < replies.size(); ++turn) {
    transport::Reply reply = replies[turn];
    reply.asked.inference->whole = replies.size() == 1 && !stream.was_left;
    one.expect = expected.each && !reply.is_empty_response() ? *expected.each : success;
    const auto count_before = std::ssize(result_.findings);
    const bool met = judge(one, reply, nullptr);
    // A rule that one response breaks, hundreds are likely to.
    const auto is_a_repeat = [&](const conformance::Finding& any) {
      return met && !broken.insert(any.rule).second;
    };
    result_.findings.erase(
        std::remove_if(result_.findings.begin() + count_before, result_.findings.end(), is_a_repeat),
        result_.findings.end());
    if (met) continue;
    for (conformance::Finding& finding : std::span(result_.findings).subspan(count_before)) {
      if (replies.size() > 1)
        finding.message.insert(0, fmt::format("response {} of {}: ", turn + 1, replies.size()));
    }
    return false;
  }
  if (!expected.count && replies.size() != 1 && !may_send(replies.size(), exchange)) {
    add_miscount(place, exchange, 1, stream);
    return false;
  }
  const conformance::Findings miscount = judge_count(exchange, responses_with_outputs(replies).size());
  for (const conformance::Finding& finding : miscount) add_stream_finding(place, finding, stream);
  return miscount.empty();
}

// A server that shows no configuration is taken to stream if it sends several events.
bool CaseJudge::may_send(std::size_t response_count, const fixtures::Exchange& exchange) {
  const std::optional<conformance::ModelVersion> model = conformance::model_needed_by(exchange.request);
  const bool by_default = exchange.generates() && response_count > 1;
  return model ? conformance::ask_if_decoupled(session_.endpoint(), *model, wire_).value_or(by_default)
               : by_default;
}

conformance::Findings CaseJudge::judge_joined_text(const fixtures::Exchange& exchange,
                                                   std::span<const transport::Reply> replies) {
  const fixtures::ResponseList responses = responses_with_outputs(replies);
  const Result<std::string> text = fixtures::joined_text_of(responses, exchange.of_the_stream.text->output);
  if (!text.ok()) return {{exchange.expect.at, text.status().message()}};
  conformance::Findings findings = judge_text(exchange, *text);
  if (!exchange.snapshot) return findings;
  InferResponse joined{.outputs = {{fixtures::kJoinedText, DataType::kBytes, {1}}},
                       .made_up = std::ranges::any_of(responses, &InferResponse::made_up)};
  static_cast<void>(append_bytes_element(*text, joined.outputs.front().bytes));
  judge_snapshot(exchange, {.response = std::move(joined)}, findings);
  return findings;
}

}  // namespace oipcheck::harness
