#include "harness/backends/backend_probes.h"

#include "harness/backends/bench.h"

namespace oipcheck::harness {
namespace {

using Exchanges = std::vector<fixtures::Exchange>;

// It alone has streams and carries every tensor.
constexpr Wire kProbedForm = Wire::kGrpcRaw;

Result<Exchanges> requests_of(Bench& bench, const std::vector<std::int64_t>& rows, std::int64_t width = 3) {
  Exchanges exchanges;
  std::int64_t room = std::max<std::int64_t>(bench.spec().max_batch_size, 1);
  for (const std::int64_t wanted : rows) {
    const std::int64_t taken = std::min({wanted, room, bench.max_rows()});
    if (taken <= 0) continue;
    room -= taken;
    OIP_ASSIGN(exchanges.emplace_back(), bench.request({taken, width}));
  }
  return exchanges;
}

Result<Exchanges> small_batch(Bench& bench) {
  return requests_of(bench, {1, bench.max_rows() >= 4 ? 2 : 1, 1});
}

Status require_plain_calls(const Bench& bench) {
  return bench.spec().decoupled
             ? unimplemented("a decoupled model's requests can be neither batched nor placed")
             : Status();
}

Status lifecycle(Bench& bench) {
  OIP_ASSIGN(fixtures::Exchange exchange, bench.request());
  if (bench.has_samples()) exchange.expect = {};
  const Status status = bench.run({exchange}).front().status();
  if (status.ok() || bench.has_samples()) return status.within("the sample failed");
  return unimplemented("a request made from the configuration got {}; pass --sample if it needs other inputs",
                       status.message());
}

Status batched_equals_alone(Bench& bench) {
  OIP_TRY(require_plain_calls(bench));
  OIP_ASSIGN(const Exchanges exchanges, small_batch(bench));
  OIP_ASSIGN(const auto expected, bench.alone(exchanges));
  OIP_TRY(bench.expect(expected, exchanges, "in a batch"));
  return bench.last_step().batches.size() < exchanges.size() ? Status()
                                                             : unimplemented("no two requests share a batch");
}

// The small one's answers are taken before any large batch has run.
Status large_small_large(Bench& bench) {
  constexpr std::int64_t kMaxRows = 64;
  OIP_ASSIGN(const Exchanges small, requests_of(bench, {1}));
  OIP_ASSIGN(const auto small_answers, bench.alone(small));
  const std::vector<std::int64_t> rows{std::min(bench.max_rows() - 1, kMaxRows), 1, 1, 1};
  OIP_ASSIGN(Exchanges large, requests_of(bench, rows, 17));
  std::vector<Answer> large_answers = bench.run(large);
  // It may refuse a width, but not the rows that its configuration allows.
  if (!std::ranges::all_of(large_answers, &Answer::ok)) {
    OIP_ASSIGN(large, requests_of(bench, rows));
    OIP_TRY(bench.alone(large).status());
    for (fixtures::Exchange& exchange : large) exchange.expect = {};
    large_answers = bench.run(large);
  }
  for (const Answer& answer : large_answers)
    OIP_TRY(answer.status().within("a request failed in a large batch, though not alone"));
  OIP_TRY(bench.expect(small_answers, small, "after a large batch"));
  return bench.expect(large_answers, large, "after a large and a small batch");
}

// Each of a few outputs' subsets. Of many, each alone and each left out.
std::vector<std::vector<RequestedOutput>> subsets_of(const std::vector<backends::TensorSpec>& outputs) {
  constexpr std::size_t kMaxForAll = 6;
  const std::size_t count = outputs.size();
  std::vector<std::vector<RequestedOutput>> subsets(count <= kMaxForAll ? (std::size_t{1} << count) - 1
                                                                        : 2 * count);
  for (std::size_t number = 0; number < subsets.size(); ++number) {
    for (std::size_t i = 0; i < count; ++i) {
      if (count <= kMaxForAll ? ((number + 1) >> i) % 2 == 1 : (i == number % count) == (number < count))
        subsets[number].push_back({outputs[i].name});
    }
  }
  return subsets;
}

// In a batch, each request asks for another subset than its neighbour.
Status every_subset(Bench& bench) {
  OIP_TRY(require_plain_calls(bench));
  OIP_ASSIGN(Exchanges exchanges, small_batch(bench));
  for (fixtures::Exchange& exchange : exchanges) std::get<InferRequest>(exchange.request).outputs.clear();
  OIP_ASSIGN(const auto whole, bench.alone(exchanges));
  const auto subsets = subsets_of(bench.spec().outputs);
  if (subsets.empty()) return unimplemented("the model declares no outputs");
  for (std::size_t first = 0; first < subsets.size(); ++first) {
    std::vector<Answer> expected = whole;
    for (std::size_t i = 0; i < exchanges.size(); ++i) {
      const auto& asked = std::get<InferRequest>(exchanges[i].request).outputs =
          subsets[(first + i) % subsets.size()];
      std::erase_if(*expected[i],
                    [&](const Tensor& output) { return find_named(asked, output.name) == nullptr; });
    }
    OIP_TRY(bench.expect(expected, exchanges, "asking for some outputs"));
  }
  return {};
}

// The first byte alone, which cuts any wider element in two; then thirds.
Status split_inputs(Bench& bench) {
  OIP_TRY(require_plain_calls(bench));
  OIP_ASSIGN(Exchanges exchanges, small_batch(bench));
  OIP_ASSIGN(const auto expected, bench.alone(exchanges));
  for (const backends::InputParts& parts :
       {backends::InputParts{{backends::kCpu, 1}, {backends::kCpu}},
        backends::InputParts{{backends::kCpu}, {backends::kPinned}, {backends::kCpu}}}) {
    for (fixtures::Exchange& exchange : exchanges) {
      exchange.memory.emplace();
      for (const Tensor& input : std::get<InferRequest>(exchange.request).inputs) {
        if (input.bytes.size() >= parts.size()) exchange.memory->inputs.by_name[input.name] = parts;
      }
    }
    OIP_TRY(bench.expect(expected, exchanges, fmt::format("with each input in {} buffers", parts.size())));
  }
  return {};
}

Status each_allocation_fails(Bench& bench) {
  constexpr std::size_t kMaxTried = 64;
  OIP_ASSIGN(const Exchanges exchanges,
             bench.spec().decoupled ? requests_of(bench, {1}) : small_batch(bench));
  OIP_ASSIGN(const auto expected, bench.alone(exchanges));
  bool struck = false;
  for (const std::string_view call : std::span(backends::kFailableCalls).first(3)) {
    for (std::size_t nth = 1; nth <= kMaxTried; ++nth) {
      OIP_TRY(bench.expect(expected, exchanges, fmt::format("with {} number {} failing", call, nth),
                           {.calls = {{std::string(call), nth}}}));
      if (!bench.last_step().idle_faults.empty()) break;
      struck = true;
      OIP_TRY(bench.expect(expected, exchanges, fmt::format("after {} number {} had failed", call, nth)));
    }
  }
  return struck ? Status() : unimplemented("the backend allocates nothing");
}

struct BackendProbe {
  conformance::RuleId rule;
  std::string_view name;
  Status (*script)(Bench&);
};

constexpr auto kBackendProbes = std::to_array<BackendProbe>({
    {"backend.lifecycle", "load-infer-unload", lifecycle},
    {"backend.batched-equals-alone", "small-batch", batched_equals_alone},
    {"backend.no-history", "large-small-large", large_small_large},
    {"backend.output-subsets", "every-subset", every_subset},
    {"backend.split-inputs", "two-and-three-buffers", split_inputs},
    {"backend.survives-failures", "each-allocation", each_allocation_fails},
});

Status run_script(const BackendProbe& probe, const fixtures::Case& holder,
                  std::span<const InferRequest> samples, const OpenResult& opening, bool keeps_steps,
                  CaseResult& result) {
  if (const auto* setup_failure = std::get_if<SetupFailure>(&opening))
    return probe.script == lifecycle ? internal_error("{}", printable(setup_failure->reason))
                                     : unimplemented("the model does not load");
  Session& session = *std::get<std::unique_ptr<Session>>(opening);
  Bench bench(session, kProbedForm, *session.engine()->model(holder.models.front().name), samples,
              keeps_steps);
  const Status status = probe.script(bench);
  if (bench.no_request_works()) result.skip_cause = conformance::kNoRequestWorks.cause;
  const conformance::RuleId repeatable = "backend.repeatable";
  if (!bench.unsteady().ok())
    result.findings.push_back({.message = bench.unsteady().message(), .rule = &*repeatable});
  if (status.ok() && probe.script != lifecycle) result.checked_rules.set(conformance::index_of(*repeatable));
  if (keeps_steps) result.failures = {fixtures::Case{.steps = bench.steps()}};
  const std::vector<std::string> faults = session.close();
  return faults.empty() || !status.ok() ? status : internal_error("device: {}", faults.front());
}

}  // namespace

std::vector<Task> backend_probe_tasks(const fixtures::Case& holder, std::span<const InferRequest> samples,
                                      Target& target, RunSettings settings) {
  std::vector<Task> tasks;
  for (const BackendProbe& probe : kBackendProbes) {
    const auto run = [&probe, &holder, samples, &target, settings](CaseResult& result) {
      OIP_ASSIGN(const OpenResult opening, target.open(holder, kProbedForm));
      const Status status = run_script(probe, holder, samples, opening, settings.keep_failures, result);
      if (status.code() == Code::kUnimplemented) {
        result.reason = status.message();
      } else {
        result.checked_rules.set(conformance::index_of(*probe.rule));
        if (!status.ok()) result.findings.push_back({.message = status.message(), .rule = &*probe.rule});
      }
      return Status();
    };
    const std::string id = fmt::format("conform/{}/{}[{}]/{}", probe.rule->id, probe.name,
                                       printable(holder.models.front().name), name_of(kProbedForm));
    tasks.push_back({{.id = id, .wire = std::string(name_of(kProbedForm))}, kProbedForm, run, true, &holder});
  }
  return tasks;
}

}  // namespace oipcheck::harness
