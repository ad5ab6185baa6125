// That a request means the same however HTTP carries it, and that a connection stays in order after an error.
#include "backends/codecs/compression.h"
#include "conformance/probes/handwritten_requests.h"
#include "conformance/probes/mistakes.h"
#include "conformance/probes/probes.h"
#include "conformance/probes/relation.h"
#include "conformance/probes/request_maker.h"
#include "transport/clients/http_connection.h"

namespace oipcheck::conformance {
namespace {

using namespace std::chrono_literals;

const std::vector kRestForms{Wire::kRestJson, Wire::kRestBinary};

RawRest with_header(RawRest request, std::string name, std::string value) {
  request.headers.emplace_back(std::move(name), std::move(value));
  return request;
}

// White space after the JSON's first brace makes a request of any model as long as need be.
RawRest padded(const InferRequest& request, Wire wire, std::size_t bytes) {
  return handwritten_rest(request, wire, [bytes](std::string& json) { json.insert(1, bytes, ' '); });
}

// The reply is not held against the other rules, since this one is what a flaw in it would come from.
void expect_same_answer(ProbeContext& probe, const InferRequest& request, const RawRest& spelling,
                        std::string circumstance) {
  const auto send_spelling = [&](unsigned /*run*/) {
    transport::Reply reply = probe.send_unchecked(spelling);
    require_an_answer(probe, reply, probe.rule());
    probe.skip_if_turned_away(reply);
    return Answers{answer_in("", std::move(reply))};
  };
  expect_relation(probe, {.circumstance = std::move(circumstance),
                          .usual = [&](unsigned /*run*/) { return Answers{ask_model(probe, request)}; },
                          .varied = send_spelling});
}

// It goes over the same connection, which a server that stopped reading too early has left in disorder.
void expect_next_request_served(ProbeContext& probe, RuleId rule, std::string_view what) {
  const transport::Reply next = probe.send_unchecked(probe.plain());
  probe.require(rule, next.succeeded(), next,
                fmt::format("after {}, a valid request got {}", what, describe(next)));
}

// Skips if the server refuses the spelling, which it may.
void require_taken(ProbeContext& probe, const RawRest& spelling, std::string_view what) {
  const transport::Reply reply = probe.send_unchecked(spelling);
  require_an_answer(probe, reply, probe.rule());
  probe.skip_if_turned_away(spelling, reply);
  expect_next_request_served(probe, reply.succeeded() ? probe.rule() : RuleId("http.keep-alive"), what);
  if (!reply.succeeded()) probe.skip(transport::may_refuse(probe.wire(), what, reply));
}

RawRest compressed(RawRest request, const std::string& encoding) {
  request.body = compress(request.body, encoding);
  return with_header(std::move(request), "Content-Encoding", encoding);
}

// A server that takes a spelling for JSON, and takes binary tensors, may decline both at once. It may not
// call that malformed. The caller has yet to see whether it takes the JSON.
bool owes_it_with_binary(ProbeContext& probe, const transport::Reply& reply) {
  constexpr std::array kDeclines{411, 415, 501};
  return probe.wire() == Wire::kRestBinary && probe.model().works(Wire::kRestJson) &&
         std::ranges::count(kDeclines, reply.status) == 0;
}

ProbeContext::Script compressed_request(const std::string& encoding) {
  return [encoding](ProbeContext& probe) {
    const InferRequest request = probe.plain();
    const std::string what = fmt::format("a request compressed with {}", encoding);
    const auto spell = [&](Wire wire) { return compressed(handwritten_rest(request, wire), encoding); };
    const bool must_be_taken = owes_it_with_binary(probe, probe.send_unchecked(spell(probe.wire()))) &&
                               probe.send_unchecked(spell(Wire::kRestJson)).succeeded();
    if (!must_be_taken) require_taken(probe, spell(probe.wire()), what);
    expect_same_answer(probe, request, spell(probe.wire()), what + " gets another answer");
    // This one needs several turns of a decompressor's loop.
    constexpr std::size_t kLongBytes = 40'000;
    expect_same_answer(probe, request, compressed(padded(request, probe.wire(), kLongBytes), encoding),
                       fmt::format("{}, from {} bytes, gets another answer", what, kLongBytes));
  };
}

// Many servers compress only a reply that is long enough to gain by it.
InferRequest request_with_a_long_reply(ProbeContext& probe) {
  RequestMaker maker(probe);
  const std::optional<ConfigFacts>& config = probe.model().config;
  const std::int64_t rows = config && config->batched ? std::min<std::int64_t>(config->max_rows, 8) : 8;
  std::optional<Tried> larger = maker.try_accepted({rows, 40});
  return larger ? std::move(larger->request) : probe.plain();
}

ProbeContext::Script compressed_reply(const std::string& encoding) {
  return [encoding](ProbeContext& probe) {
    const InferRequest request = request_with_a_long_reply(probe);
    const RawRest accepting =
        with_header(handwritten_rest(request, probe.wire()), "Accept-Encoding", encoding);
    const transport::Reply reply = probe.send_unchecked(accepting);
    if (reply.has_status(406, 0) || reply.has_status(501, 0))
      probe.skip(transport::may_refuse(probe.wire(), encoding, reply));
    const std::string used = to_lower(find_header(reply.headers, "Content-Encoding").value_or("identity"));
    probe.require(
        probe.rule(), used == encoding || used == "identity", reply,
        fmt::format("the client accepts {}, but the reply is compressed with {}", encoding, cite(used)));
    expect_same_answer(probe, request, accepting,
                       fmt::format("with Accept-Encoding: {}, the answer is another", encoding));
  };
}

// A weight of 0 means "not this one".
void unwanted_compression(ProbeContext& probe) {
  const RawRest spelling = handwritten_rest(request_with_a_long_reply(probe), probe.wire());
  for (const char* accepted : {"identity", "gzip;q=0, deflate;q=0, identity"}) {
    const transport::Reply reply = probe.send_unchecked(with_header(spelling, "Accept-Encoding", accepted));
    const std::string used = to_lower(find_header(reply.headers, "Content-Encoding").value_or("identity"));
    probe.require(
        probe.rule(), used == "identity", reply,
        fmt::format("with Accept-Encoding: {}, the reply is compressed with {}", accepted, cite(used)));
  }
}

void chunked(ProbeContext& probe) {
  const InferRequest request = probe.plain();
  const auto spell = [&](Wire wire, std::size_t padding) {
    return with_header(padded(request, wire, padding), "Transfer-Encoding", "chunked");
  };
  const auto start = std::chrono::steady_clock::now();
  ask_model(probe, request);
  const auto patience =
      std::chrono::ceil<std::chrono::milliseconds>(2s + 20 * (std::chrono::steady_clock::now() - start));
  // A server that knows no chunks leaves them unread, and may hang up before they are all sent. The first try
  // therefore has a connection of its own.
  const auto first_try = [&](Wire wire) {
    return probe.send_briefly(with_header(spell(wire, 0), "Connection", "close"), patience);
  };
  if (const transport::Reply reply = first_try(probe.wire()); !reply.succeeded()) {
    probe.skip_if_turned_away(reply);
    if (reply.outcome == transport::Outcome::kTimeout)
      probe.fail(
          probe.rule(),
          {.message = "a chunked request is neither answered nor refused", .severity = Severity::kWarning},
          reply);
    if (!reply.answered()) probe.skip("the server closes the connection on a chunked request");
    if (!owes_it_with_binary(probe, reply) || !first_try(Wire::kRestJson).succeeded())
      probe.skip(transport::may_refuse(probe.wire(), "a chunked request", reply));
  }
  expect_same_answer(probe, request, spell(probe.wire(), 0), "a chunked request gets another answer");
  // The last chunk begins inside the tensors.
  const std::size_t own_bytes = handwritten_rest(request, probe.wire()).body.size();
  const std::size_t padding = 3 * transport::kChunkBytes - std::min(own_bytes - 9, transport::kChunkBytes);
  expect_same_answer(probe, request, spell(probe.wire(), padding),
                     "a request in several chunks gets another answer");
  expect_next_request_served(probe, probe.rule(), "a request in several chunks");
}

ProbeContext::Script header_names(bool upper_case) {
  return [upper_case](ProbeContext& probe) {
    const InferRequest request = probe.plain();
    RawRest spelling = handwritten_rest(request, probe.wire());
    spelling.headers.emplace_back("Content-Length", std::to_string(spelling.body.size()));
    for (auto& [name, value] : spelling.headers) {
      for (char& letter : name) {
        const auto code = static_cast<unsigned char>(letter);
        letter = static_cast<char>(upper_case ? std::toupper(code) : std::tolower(code));
      }
    }
    expect_same_answer(
        probe, request, spelling,
        fmt::format("with header names in {} case, the answer is another", upper_case ? "upper" : "lower"));
  };
}

// A limit on the size refuses both of two bodies that are equally long. A server that reads only the start of
// a body takes the one that ends in white space.
void long_body(ProbeContext& probe) {
  constexpr std::size_t kPadding = 150'000;
  const InferRequest request = probe.plain();
  const RawRest spelling = padded(request, probe.wire(), kPadding);
  const Wire plainest = probe.model().works(Wire::kRestJson) ? Wire::kRestJson : probe.wire();
  const RawRest with_a_tail =
      handwritten_rest(request, plainest, [](std::string& json) { json.append(kPadding, ' '); });
  const transport::Reply reply = probe.send_unchecked(spelling);
  require_an_answer(probe, reply, probe.rule());
  if (!reply.succeeded()) {
    probe.skip_if_turned_away(reply);
    require_taken(probe, with_a_tail, "a body of over 64 KiB");
  }
  expect_same_answer(probe, request, spelling,
                     "in a body of over 64 KiB, the same request gets another answer");
  expect_next_request_served(probe, probe.rule(), "a body of over 64 KiB");
}

// Each has a body, which a server that has seen the error may not have read.
std::vector<std::pair<std::string, Request>> kinds_of_error(const InferRequest& request, Wire wire) {
  std::vector<std::pair<std::string, Request>> errors;
  const auto add = [&](const char* what) -> RawRest& {
    return std::get<RawRest>(errors.emplace_back(what, handwritten_rest(request, wire)).second);
  };
  add("a request for an unknown model").path = path_of({Action::kInfer, request.model + kAbsentSuffix});
  add("a request for an unknown version").path = path_of({Action::kInfer, request.model, kAbsentVersion});
  add("a request to an unknown route").path =
      path_of({Action::kModelMetadata, request.model}) + "/oipcheck-no-such-route";
  add("a POST to the model's metadata").path = path_of({Action::kModelMetadata, request.model});
  add("an unknown Content-Encoding").headers.emplace_back("Content-Encoding", "oipcheck");
  add("a body that is not gzip as it says").headers.emplace_back("Content-Encoding", "gzip");
  add("a body that is not JSON").body.front() = '?';
  RawRest& bad_length = add("a JSON length that is no number");
  std::erase_if(bad_length.headers, [](const auto& header) { return header.first == kJsonLengthHeader; });
  bad_length.headers.emplace_back(kJsonLengthHeader, "many");
  errors.emplace_back("an input with too few elements", miscounted(request, wire, 0, -1));
  return errors;
}

void after_each_error(ProbeContext& probe) {
  for (const auto& [what, invalid] : kinds_of_error(probe.plain(), probe.wire())) {
    const transport::Reply reply = probe.send_unchecked(invalid);
    if (reply.outcome == transport::Outcome::kTimeout)
      probe.fail("infer.rejects-invalid", {.message = fmt::format("{}: {}", what, describe(reply))}, reply);
    expect_next_request_served(probe, probe.rule(), what);
  }
}

}  // namespace

void add_http_probes(Probes& probes) {
  const auto add = [&](RuleId rule, std::string name, ProbeContext::Script script) {
    probes.push_back({.rule = rule,
                      .name = std::move(name),
                      .wires = kRestForms,
                      .script = std::move(script),
                      .presupposes = {"infer.no-history"}});
  };
  for (const std::string encoding : {"gzip", "deflate"}) {
    add("http.compression", encoding + "-request", compressed_request(encoding));
    add("http.compression", encoding + "-reply", compressed_reply(encoding));
  }
  add("http.compression", "not-accepted", unwanted_compression);
  add("http.chunked", "one-and-several", chunked);
  add("http.header-case", "lower", header_names(false));
  add("http.header-case", "upper", header_names(true));
  add("http.long-body", "padded", long_body);
  add("http.keep-alive", "after-each-error", after_each_error);
  probes.back().sends_mistakes = true;
}

}  // namespace oipcheck::conformance
