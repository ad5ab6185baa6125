// Each to_proto() takes its value apart with a structured binding, which must name every member. So a new
// member does not compile until it is added there, and to the from_proto() below it.
#include "harness/backends/worker_messages.h"

#include "fixtures/format/step_text.h"
#include "oip_worker.pb.h"

namespace oipcheck::harness {
namespace {

namespace proto = worker_proto;

void to_proto(const backends::HostEvent& event, proto::HostEvent& out) {
  const auto& [kind, name, text, offsets] = event;
  out.set_kind(static_cast<std::uint32_t>(kind));
  out.set_name(name);
  out.set_text(text);
  out.mutable_offsets()->Add(offsets.begin(), offsets.end());
}

backends::HostEvent from_proto(const proto::HostEvent& in) {
  return {static_cast<backends::HostEvent::Kind>(in.kind()),
          in.name(),
          in.text(),
          {in.offsets().begin(), in.offsets().end()}};
}

void to_proto(const RecentSteps& recent, proto::Steps& out) {
  const auto& [first, wire, steps] = recent;
  out.set_first(first);
  out.set_wire(static_cast<std::uint32_t>(wire));
  for (const fixtures::Step& step : steps) {
    const auto [text, files] = fixtures::step_to_text(step, wire);
    proto::Step& added = *out.add_steps();
    added.set_text(text);
    added.mutable_files()->insert(files.begin(), files.end());
  }
}

RecentSteps from_proto(const proto::Steps& in) {
  RecentSteps recent{in.first(), static_cast<Wire>(in.wire())};
  for (const proto::Step& written : in.steps()) {
    Result<fixtures::Step> step =
        fixtures::step_from_text({written.text(), {written.files().begin(), written.files().end()}});
    if (!step.ok()) throw std::runtime_error("a worker's step cannot be read: " + step.status().message());
    recent.steps.push_back(*std::move(step));
  }
  return recent;
}

void to_proto(const fixtures::Position& position, proto::Position& out) {
  const auto& [line, column] = position;
  out.set_line(line);
  out.set_column(column);
}

fixtures::Position from_proto(const proto::Position& in) { return {in.line(), in.column()}; }

void to_proto(const Parameter& value, proto::Parameter& out) {
  static_assert(std::variant_size_v<Parameter> == 5);
  if (const auto* flag = std::get_if<bool>(&value)) out.set_flag(*flag);
  if (const auto* integer = std::get_if<std::int64_t>(&value)) out.set_integer(*integer);
  if (const auto* large = std::get_if<std::uint64_t>(&value)) out.set_large(*large);
  if (const auto* real = std::get_if<double>(&value)) out.set_real(*real);
  if (const auto* text = std::get_if<std::string>(&value)) out.set_text(*text);
}

Parameter from_proto(const proto::Parameter& in) {
  if (in.has_flag()) return in.flag();
  if (in.has_integer()) return in.integer();
  if (in.has_large()) return in.large();
  if (in.has_real()) return in.real();
  return in.text();
}

void to_proto(const Tensor& tensor, proto::Tensor& out) {
  const auto& [name, datatype, shape, bytes, parameters, packed] = tensor;
  out.set_name(name);
  out.set_datatype(static_cast<std::uint32_t>(datatype));
  out.mutable_shape()->Add(shape.begin(), shape.end());
  out.set_contents(bytes);
  for (const auto& [key, value] : parameters) {
    proto::Parameter& added = *out.add_parameters();
    added.set_name(key);
    to_proto(value, added);
  }
  out.set_packed(packed);
}

Tensor from_proto(const proto::Tensor& in) {
  Tensor tensor{.name = in.name(),
                .datatype = static_cast<DataType>(in.datatype()),
                .shape = {in.shape().begin(), in.shape().end()},
                .bytes = in.contents(),
                .packed = in.packed()};
  for (const proto::Parameter& parameter : in.parameters())
    tensor.parameters[parameter.name()] = from_proto(parameter);
  return tensor;
}

void to_proto(const backends::DeviceLog& log, proto::DeviceLog& out) {
  const auto& [copies, allocations, waits] = log;
  for (const auto& [method, from, to, size_bytes, pieces] : copies) {
    proto::CopyRecord& added = *out.add_copies();
    added.set_method(static_cast<std::uint32_t>(method));
    added.set_from(name_of(from));
    added.set_to(name_of(to));
    added.set_size_bytes(size_bytes);
    added.set_pieces(pieces);
  }
  out.set_allocations(allocations);
  out.set_waits(waits);
}

backends::DeviceLog from_proto(const proto::DeviceLog& in) {
  backends::DeviceLog log{.allocations = in.allocations(), .waits = in.waits()};
  for (const proto::CopyRecord& copy : in.copies()) {
    log.copies.push_back({static_cast<backends::CopyMethod>(copy.method()),
                          backends::parse_location(copy.from()).value(),
                          backends::parse_location(copy.to()).value(), copy.size_bytes(), copy.pieces()});
  }
  return log;
}

void to_proto(const transport::Sent& sent, proto::Sent& out) {
  const auto& [method, url, headers, body, omitted_bytes] = sent;
  out.set_method(method);
  out.set_url(url);
  for (const auto& [name, value] : headers) {
    proto::Header& added = *out.add_headers();
    added.set_name(name);
    added.set_value(value);
  }
  out.set_body(body);
  out.set_omitted_bytes(omitted_bytes);
}

transport::Sent from_proto(const proto::Sent& in) {
  transport::Sent sent{
      .method = in.method(), .url = in.url(), .body = in.body(), .omitted_bytes = in.omitted_bytes()};
  for (const proto::Header& header : in.headers()) sent.headers.emplace_back(header.name(), header.value());
  return sent;
}

void to_proto(const conformance::Evidence& evidence, proto::Evidence& out) {
  const auto& [request, reply, http, body_left_out] = evidence;
  out.mutable_request()->Add(request.begin(), request.end());
  out.mutable_reply()->Add(reply.begin(), reply.end());
  if (http) to_proto(*http, *out.mutable_http());
  out.set_body_left_out(body_left_out);
}

conformance::Evidence from_proto(const proto::Evidence& in) {
  conformance::Evidence evidence{.request = {in.request().begin(), in.request().end()},
                                 .reply = {in.reply().begin(), in.reply().end()},
                                 .body_left_out = in.body_left_out()};
  if (in.has_http()) evidence.http = from_proto(in.http());
  return evidence;
}

void to_proto(const conformance::TensorErrors& errors, proto::TensorErrors& out) {
  const auto& [tensor, count, differing, incomparable, share, failing_rows, failing_row_count, are_numbers,
               largest, mean, largest_relative, largest_ulps, cosine, lowest_row_cosine, histogram, map] =
      errors;
  out.set_tensor(tensor);
  out.set_count(count);
  out.set_differing(differing);
  out.set_incomparable(incomparable);
  out.set_share(share);
  out.mutable_failing_rows()->Add(failing_rows.begin(), failing_rows.end());
  out.set_failing_row_count(failing_row_count);
  out.set_are_numbers(are_numbers);
  out.set_largest(largest);
  out.set_mean(mean);
  if (largest_relative) out.set_largest_relative(*largest_relative);
  if (largest_ulps) out.set_largest_ulps(*largest_ulps);
  if (cosine) out.set_cosine(*cosine);
  if (lowest_row_cosine) out.set_lowest_row_cosine(*lowest_row_cosine);
  out.mutable_histogram()->Add(histogram.begin(), histogram.end());
  out.set_rows_per_cell(map.rows_per_cell);
  out.set_columns_per_cell(map.columns_per_cell);
  out.set_map_columns(map.columns);
  out.mutable_cells()->Add(map.cells.begin(), map.cells.end());
}

conformance::TensorErrors from_proto(const proto::TensorErrors& in) {
  conformance::TensorErrors errors{.tensor = in.tensor(),
                                   .count = in.count(),
                                   .differing = in.differing(),
                                   .incomparable = in.incomparable(),
                                   .share = in.share(),
                                   .failing_rows = {in.failing_rows().begin(), in.failing_rows().end()},
                                   .failing_row_count = in.failing_row_count(),
                                   .are_numbers = in.are_numbers(),
                                   .largest = in.largest(),
                                   .mean = in.mean(),
                                   .map = {in.rows_per_cell(),
                                           in.columns_per_cell(),
                                           in.map_columns(),
                                           {in.cells().begin(), in.cells().end()}}};
  if (in.has_largest_relative()) errors.largest_relative = in.largest_relative();
  if (in.has_largest_ulps()) errors.largest_ulps = in.largest_ulps();
  if (in.has_cosine()) errors.cosine = in.cosine();
  if (in.has_lowest_row_cosine()) errors.lowest_row_cosine = in.lowest_row_cosine();
  if (std::cmp_equal(in.histogram_size(), errors.histogram.size()))
    std::ranges::copy(in.histogram(), errors.histogram.begin());
  return errors;
}

void to_proto(const conformance::Finding& finding, proto::Finding& out) {
  const auto& [at, message, rule, severity, evidence, differences, saved, symptom, detail, errors] = finding;
  to_proto(at, *out.mutable_at());
  out.set_message(message);
  if (rule != nullptr) out.set_rule(std::string(rule->id));
  out.set_severity(static_cast<std::uint32_t>(severity));
  if (evidence) to_proto(*evidence, *out.mutable_evidence());
  for (const auto& [index, expected, actual] : differences) {
    proto::ElementDifference& added = *out.add_differences();
    added.set_index(index);
    added.set_expected(expected);
    added.set_actual(actual);
  }
  out.set_saved(saved);
  out.set_symptom(static_cast<std::uint32_t>(symptom));
  if (errors) to_proto(*errors, *out.mutable_errors());
  out.set_detail(detail);
}

conformance::Finding from_proto(const proto::Finding& in) {
  conformance::Finding finding{.at = from_proto(in.at()),
                               .message = in.message(),
                               .rule = conformance::find_rule(in.rule()),
                               .severity = static_cast<conformance::Severity>(in.severity()),
                               .saved = in.saved(),
                               .symptom = static_cast<conformance::Symptom>(in.symptom()),
                               .detail = in.detail()};
  if (in.has_errors())
    finding.errors = std::make_shared<const conformance::TensorErrors>(from_proto(in.errors()));
  if (in.has_evidence()) finding.evidence = from_proto(in.evidence());
  for (const proto::ElementDifference& difference : in.differences())
    finding.differences.push_back({difference.index(), difference.expected(), difference.actual()});
  return finding;
}

void to_proto(const CaseResult& result, proto::CaseResult& out) {
  const auto& [id, wire, file, built_in, at, verdict, findings, reason, skip_cause, inferred, model,
               not_checked, caveats, checked_rules, seconds, outputs, device_calls, failures] = result;
  out.set_id(id);
  out.set_wire(wire);
  out.set_file(file);
  out.set_built_in(built_in);
  to_proto(at, *out.mutable_at());
  out.set_verdict(static_cast<std::uint32_t>(verdict));
  for (const conformance::Finding& finding : findings) to_proto(finding, *out.add_findings());
  out.set_reason(reason);
  out.set_skip_cause(static_cast<std::uint32_t>(skip_cause));
  out.set_inferred(inferred);
  out.set_model(model);
  out.mutable_not_checked()->Add(not_checked.begin(), not_checked.end());
  out.mutable_caveats()->Add(caveats.begin(), caveats.end());
  out.set_checked_rules(checked_rules.to_string());
  out.set_seconds(seconds);
  for (const std::vector<Tensor>& of_one_reply : outputs) {
    proto::Tensors& added = *out.add_outputs();
    for (const Tensor& tensor : of_one_reply) to_proto(tensor, *added.add_tensors());
  }
  for (const auto& [of_inputs, of_outputs] : device_calls) {
    proto::DeviceLogs& added = *out.add_device_calls();
    to_proto(of_inputs, *added.mutable_inputs());
    to_proto(of_outputs, *added.mutable_outputs());
  }
  for (const fixtures::Case& failure : failures)
    to_proto(RecentSteps{0, failure.wires.at(0), failure.steps}, *out.add_failures());
}

CaseResult from_proto(const proto::CaseResult& in) {
  CaseResult result{.id = in.id(),
                    .wire = in.wire(),
                    .file = in.file(),
                    .built_in = in.built_in(),
                    .at = from_proto(in.at()),
                    .verdict = static_cast<Verdict>(in.verdict()),
                    .reason = in.reason(),
                    .skip_cause = static_cast<conformance::Skip::Cause>(in.skip_cause()),
                    .inferred = in.inferred(),
                    .model = in.model(),
                    .not_checked = {in.not_checked().begin(), in.not_checked().end()},
                    .caveats = {in.caveats().begin(), in.caveats().end()},
                    .checked_rules = conformance::RuleSet(in.checked_rules()),
                    .seconds = in.seconds()};
  for (const proto::Finding& finding : in.findings()) result.findings.push_back(from_proto(finding));
  for (const proto::Tensors& of_one_reply : in.outputs()) {
    std::vector<Tensor>& added = result.outputs.emplace_back();
    for (const proto::Tensor& tensor : of_one_reply.tensors()) added.push_back(from_proto(tensor));
  }
  for (const proto::DeviceLogs& logs : in.device_calls())
    result.device_calls.push_back({from_proto(logs.inputs()), from_proto(logs.outputs())});
  for (const proto::Steps& failure : in.failures()) {
    RecentSteps all = from_proto(failure);
    result.failures.push_back({.wires = {all.wire}, .steps = std::move(all.steps)});
  }
  return result;
}

}  // namespace

std::string pack(const WorkerJob& job) {
  const auto& [id, file, poison_round] = job;
  proto::WorkerJob out;
  out.set_id(id);
  out.set_file(file);
  out.set_poison_round(poison_round);
  return out.SerializeAsString();
}

WorkerJob unpack_job(const std::string& bytes) {
  proto::WorkerJob in;
  if (!in.ParseFromString(bytes)) throw std::runtime_error("a worker's job cannot be read");
  return {in.id(), in.file(), in.poison_round()};
}

std::string pack(const WorkerMessage& message) {
  static_assert(std::variant_size_v<WorkerMessage> == 4);
  proto::WorkerMessage out;
  if (const auto* event = std::get_if<backends::HostEvent>(&message)) to_proto(*event, *out.mutable_event());
  if (const auto* steps = std::get_if<RecentSteps>(&message)) to_proto(*steps, *out.mutable_steps());
  if (const auto* result = std::get_if<CaseResult>(&message)) to_proto(*result, *out.mutable_result());
  if (const auto* error = std::get_if<std::string>(&message)) out.set_error(*error);
  return out.SerializeAsString();
}

WorkerMessage unpack_message(const std::string& bytes) {
  proto::WorkerMessage in;
  if (in.ParseFromString(bytes)) {
    if (in.has_event()) return from_proto(in.event());
    if (in.has_steps()) return from_proto(in.steps());
    if (in.has_result()) return from_proto(in.result());
    if (in.has_error()) return in.error();
  }
  throw std::runtime_error("a worker's message cannot be read");
}

}  // namespace oipcheck::harness
