#include "harness/compare/judge_reply.h"

#include "backends/codecs/rest_codec.h"
#include "backends/tensor/text.h"
#include "conformance/checks/compare_tensors.h"

namespace oipcheck::harness {
namespace {

// JSON has one kind of number.
bool same_parameter(const Parameter& expected, const Parameter& actual, Transport transport) {
  const auto equals_as_number = [](const Parameter& real, const Parameter& whole) {
    return std::holds_alternative<double>(real) && std::holds_alternative<std::int64_t>(whole) &&
           std::get<double>(real) == static_cast<long double>(std::get<std::int64_t>(whole));
  };
  return expected == actual || (transport == Transport::kRest &&
                                (equals_as_number(expected, actual) || equals_as_number(actual, expected)));
}

std::string describe_mismatch(std::string_view what, std::string_view expected, std::string_view actual) {
  constexpr std::size_t kShown = 16;
  const auto at = static_cast<std::size_t>(std::ranges::mismatch(expected, actual).in1 - expected.begin());
  const auto show = [at](std::string_view bytes) {
    const std::string_view part = bytes.substr(at, kShown);
    return part.empty() ? "the end" : fmt::format("{}  {}", to_hex(part), cite(part));
  };
  return fmt::format("{} differs from byte {}; expected {}, got {}\n  expected {}\n  got      {}", what, at,
                     count_of(expected.size(), "byte"), actual.size(), show(expected), show(actual));
}

// The text is sorted, since servers list tensors in no particular order.
std::string describe_tensors(const std::vector<TensorMetadata>& tensors) {
  std::vector<std::string> parts;
  parts.reserve(tensors.size());
  for (const TensorMetadata& tensor : tensors)
    parts.push_back(
        fmt::format("{} {} {}", tensor.name, name_of(tensor.datatype), format_shape(tensor.shape)));
  std::ranges::sort(parts);
  return join(parts, ", ");
}

// Holds one reply that did come against one expectation that is not a choice.
class ReplyJudge {
 public:
  ReplyJudge(const fixtures::Exchange& exchange, const fixtures::ExpectedReply& expected,
             const transport::Reply& reply)
      : infers_(std::holds_alternative<InferRequest>(exchange.request) || exchange.generates()),
        expected_(expected),
        reply_(reply),
        transport_(reply.asked.transport) {}

  conformance::Findings judge() && {
    if (!check_outcome()) return std::move(findings_);
    if (expected_.error) {
      check_error(*expected_.error);
    } else if (infers_ || expected_.reads_response()) {
      check_response();
    }
    check_raw();
    return std::move(findings_);
  }

 private:
  void add(std::string message, conformance::Symptom symptom = conformance::Symptom::kOther) {
    findings_.push_back(conformance::finding_of(symptom, expected_.at, std::move(message), reply_.message));
  }

  bool check_outcome() {
    const auto miss = [this](std::string_view wanted, conformance::Symptom symptom) {
      add(fmt::format("expected {}, got {}", wanted, describe(reply_)), symptom);
      return false;
    };
    if (expected_.status && reply_.status != *expected_.status)
      return miss(transport::status_text(*expected_.status, transport_), conformance::Symptom::kOther);
    if (expected_.error) {
      if (reply_.refused() || (expected_.status && reply_.code != Code::kOk)) return true;
      if (reply_.succeeded()) return miss("the server's own error", conformance::Symptom::kSuccess);
      return miss("the server's own error", conformance::Symptom::kOther);
    }
    // A status of 200 may come with nothing but an error, which only a pinned body can want.
    const bool must_succeed = !expected_.status || expected_.reads_response() ||
                              (!expected_.allows_failure() && !expected_.reads_body());
    if (must_succeed && !reply_.succeeded()) return miss("success", conformance::Symptom::kRefusal);
    return true;
  }

  void check_error(const fixtures::ExpectedError& error) {
    if (error.code && reply_.code != *error.code) {
      add(fmt::format("expected an error of class {}, got {}", name_of(*error.code), describe(reply_)));
    }
    if (reply_.message.find(error.contains) == std::string::npos) {
      add(fmt::format("expected an error that says {}, got {}", cite(error.contains), describe(reply_)));
    }
  }

  void check_response() {
    if (!reply_.response.ok()) {
      add("the reply is not a valid inference response: " + printable(reply_.response.status().message()));
      return;
    }
    const InferResponse& response = *reply_.response;
    std::span<const std::string> classified;
    if (reply_.asked.inference) classified = reply_.asked.inference->classified_outputs;
    if (expected_.outputs)
      conformance::append(findings_, conformance::compare_outputs(expected_, response.outputs, classified));
    if (expected_.id) check_text("id", *expected_.id, response.id);
    if (expected_.version) check_text("version", *expected_.version, response.version);
    for (const auto& [name, value] : expected_.parameters) {
      const auto found = response.parameters.find(name);
      if (found != response.parameters.end() && same_parameter(value, found->second, transport_)) continue;
      add(fmt::format("parameter {}: expected {}, got {}", cite(name), describe(value),
                      found == response.parameters.end() ? "none" : describe(found->second)));
    }
  }

  void check_text(std::string_view what, std::string_view expected, std::optional<std::string_view> actual) {
    if (actual != expected)
      add(fmt::format("{}: expected {}, got {}", what, cite(expected), actual ? cite(*actual) : "none"));
  }

  void check_body_in_part(const fixtures::ExpectedText& wanted) {
    constexpr std::size_t kShown = 400;
    const bool is_a_grpc_error = transport_ == Transport::kGrpc && !reply_.succeeded();
    const std::string& body = is_a_grpc_error ? reply_.message : reply_.body;
    if (body.find(wanted.contains) == std::string::npos)
      add(fmt::format("the body does not contain {}; it is {}", cite(wanted.contains),
                      excerpt(body, kShown)));
    if (wanted.matches && !wanted.matches->is_found_in(body))
      add(fmt::format("the body has no match of {}; it is {}", cite(wanted.matches->text()),
                      excerpt(body, kShown)));
  }

  void check_raw() {
    for (const auto& [name, value] : expected_.headers)
      check_text("header " + name, value, find_header(reply_.headers, name));
    if (expected_.metadata) {
      const ModelMetadata got = transport::model_metadata_in(reply_);
      for (const auto& [role, list] :
           {std::pair("inputs", &ModelMetadata::inputs), {"outputs", &ModelMetadata::outputs}})
        check_text(role, describe_tensors((*expected_.metadata).*list), describe_tensors(got.*list));
    }
    if (expected_.body && reply_.body != *expected_.body)
      add(describe_mismatch("the body", *expected_.body, reply_.body));
    if (expected_.body_in_part) check_body_in_part(*expected_.body_in_part);
    if (!expected_.binary) return;
    const Result<RestParts> parts =
        split_rest_body(reply_.body, find_header(reply_.headers, kJsonLengthHeader));
    if (!parts.ok()) {
      add(parts.status().message());
    } else if (parts->binary != *expected_.binary) {
      add(describe_mismatch("the binary data", *expected_.binary, parts->binary));
    }
  }

  bool infers_;  // It is false for a raw step.
  const fixtures::ExpectedReply& expected_;
  const transport::Reply& reply_;
  Transport transport_;
  conformance::Findings findings_;
};

// A reply is nearer to an alternative whose outcome and shapes it has than to one of which it lacks those.
std::ptrdiff_t distance_of(const conformance::Findings& misses) {
  const auto count = [&](conformance::Symptom symptom) {
    return std::ranges::count(misses, symptom, &conformance::Finding::symptom);
  };
  if (count(conformance::Symptom::kSuccess) > 0) return PTRDIFF_MAX;
  return count(conformance::Symptom::kDeclaration);
}

conformance::Findings judge_against(const fixtures::Exchange& exchange,
                                    const fixtures::ExpectedReply& expected, const transport::Reply& reply,
                                    Alternatives alternatives) {
  if (expected.any_of.empty()) return ReplyJudge(exchange, expected, reply).judge();
  std::vector<conformance::Findings> misses;
  for (const fixtures::ExpectedReply& alternative : expected.any_of) {
    misses.push_back(judge_against(exchange, alternative, reply, alternatives));
    if (misses.back().empty()) return {};
  }
  if (alternatives == Alternatives::kNearest) return *std::ranges::min_element(misses, {}, distance_of);
  conformance::Findings findings;
  for (std::size_t i = 0; i < misses.size(); ++i) {
    for (conformance::Finding& miss : misses[i]) {
      miss.message = fmt::format("not alternative {} of {}: {}", i + 1, misses.size(), miss.message);
      findings.push_back(std::move(miss));
    }
  }
  return findings;
}

}  // namespace

conformance::Findings judge_reply(const fixtures::Exchange& exchange, const transport::Reply& reply,
                                  Alternatives alternatives) {
  if (!reply.answered()) return {finding_of_failure(exchange.expect.at, reply)};
  return judge_against(exchange, exchange.expect, reply, alternatives);
}

conformance::Findings judge_time(const fixtures::Exchange& exchange, backends::Duration took) {
  if (!exchange.within || took <= *exchange.within) return {};
  using Milliseconds = std::chrono::duration<double, std::milli>;
  return {conformance::finding_of(
      conformance::Symptom::kLate, exchange.expect.at,
      fmt::format("expected a reply within {:g} ms, but it took {:g} ms",
                  Milliseconds(*exchange.within).count(), Milliseconds(took).count()))};
}

conformance::Finding finding_of_failure(fixtures::Position at, const transport::Reply& reply) {
  switch (reply.outcome) {
    case transport::Outcome::kTimeout:
      return conformance::finding_of(conformance::Symptom::kTimeout, at, describe(reply));
    case transport::Outcome::kDropped:
      return conformance::finding_of(conformance::Symptom::kDropped, at, describe(reply));
    case transport::Outcome::kUnreachable:
      return conformance::finding_of(conformance::Symptom::kDropped, at, describe(reply), kNeverArrived);
    case transport::Outcome::kRefusal:
      return conformance::finding_of(conformance::Symptom::kRefusal, at, describe(reply), reply.message);
    default:
      return {at, describe(reply)};
  }
}

conformance::Finding finding_of_miscount(fixtures::Position at, std::size_t expected_count,
                                         std::span<const transport::Reply> replies) {
  conformance::Finding finding = conformance::finding_of(
      conformance::Symptom::kMissingTensor, at,
      fmt::format("expected {}, got {}", count_of(expected_count, "response"), replies.size()));
  if (!replies.empty()) finding.message += "; the last was " + describe(replies.back());
  if (replies.size() == 1 && replies.front().refused()) {
    finding.symptom = conformance::Symptom::kRefusal;
    finding.detail = replies.front().message;
  }
  return finding;
}

}  // namespace oipcheck::harness
