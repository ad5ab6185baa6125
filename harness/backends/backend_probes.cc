#include "harness/backends/backend_probes.h"

#include "harness/backends/backend_probe_context.h"

namespace oipcheck::harness {
namespace {

using Exchanges = std::vector<fixtures::Exchange>;

// This form alone has streams and carries every tensor.
constexpr Wire kProbedForm = Wire::kGrpcRaw;

Exchanges requests_of(BackendProbeContext& probe, const std::vector<std::int64_t>& rows,
                      std::int64_t width = 3) {
  Exchanges exchanges;
  std::int64_t room = std::max<std::int64_t>(probe.spec().max_batch_size, 1);
  for (const std::int64_t wanted : rows) {
    const std::int64_t taken = std::min({wanted, room, probe.max_rows()});
    if (taken <= 0) continue;
    room -= taken;
    exchanges.push_back(probe.request({taken, width}));
  }
  return exchanges;
}

Exchanges small_batch(BackendProbeContext& probe) {
  return requests_of(probe, {1, probe.max_rows() >= 4 ? 2 : 1, 1});
}

void require_plain_calls(BackendProbeContext& probe) {
  if (probe.spec().decoupled) probe.skip({"a decoupled model's requests can be neither batched nor placed"});
}

void lifecycle(BackendProbeContext& probe) {
  fixtures::Exchange exchange = probe.request();
  if (probe.has_samples()) exchange.expect = {};
  const Answer answer = probe.send({exchange}).front();
  if (probe.has_samples()) probe.require_success(answer, "the sample failed");
  if (!answer.ok())
    probe.skip(
        {fmt::format("a request made from the configuration got {}; pass --sample if it needs other inputs",
                     answer.status().message())});
}

void batched_equals_alone(BackendProbeContext& probe) {
  require_plain_calls(probe);
  const Exchanges exchanges = small_batch(probe);
  const auto expected = probe.send_individually(exchanges);
  probe.expect(expected, exchanges, "in a batch");
  if (probe.last_step().batches.size() >= exchanges.size()) probe.skip({"no two requests share a batch"});
}

// The small request's answers are taken before any large batch has run.
void large_small_large(BackendProbeContext& probe) {
  constexpr std::int64_t kMaxRows = 64;
  const Exchanges small = requests_of(probe, {1});
  const auto small_answers = probe.send_individually(small);
  const std::vector<std::int64_t> rows{std::min(probe.max_rows() - 1, kMaxRows), 1, 1, 1};
  Exchanges large = requests_of(probe, rows, 17);
  std::vector<Answer> large_answers = probe.send(large);
  // The backend may refuse a width, but not the rows that its configuration allows.
  if (!std::ranges::all_of(large_answers, &Answer::ok)) {
    large = requests_of(probe, rows);
    probe.send_individually(large);
    for (fixtures::Exchange& exchange : large) exchange.expect = {};
    large_answers = probe.send(large);
  }
  for (const Answer& answer : large_answers)
    probe.require_success(answer, "a request failed in a large batch, though not alone");
  probe.expect(small_answers, small, "after a large batch");
  probe.expect(large_answers, large, "after a large and a small batch");
}

// Returns every subset of a few outputs. Of many, returns each one alone, and then all but each one.
std::vector<std::vector<RequestedOutput>> subsets_of(const std::vector<backends::TensorSpec>& outputs) {
  constexpr std::size_t kMaxForAll = 6;
  const std::size_t count = outputs.size();
  const bool few = count <= kMaxForAll;
  const auto includes = [&](std::size_t subset, std::size_t output) {
    if (few) return ((subset + 1) >> output) % 2 == 1;
    if (subset < count) return output == subset;
    return output != subset - count;
  };
  std::vector<std::vector<RequestedOutput>> subsets(few ? (std::size_t{1} << count) - 1 : 2 * count);
  for (std::size_t number = 0; number < subsets.size(); ++number) {
    for (std::size_t i = 0; i < count; ++i) {
      if (includes(number, i)) subsets[number].push_back({outputs[i].name});
    }
  }
  return subsets;
}

// In a batch, each request asks for another subset than its neighbour.
void every_subset(BackendProbeContext& probe) {
  require_plain_calls(probe);
  Exchanges exchanges = small_batch(probe);
  for (fixtures::Exchange& exchange : exchanges) std::get<InferRequest>(exchange.request).outputs.clear();
  const auto whole = probe.send_individually(exchanges);
  const auto subsets = subsets_of(probe.spec().outputs);
  if (subsets.empty()) probe.skip({"the model declares no outputs"});
  for (std::size_t first = 0; first < subsets.size(); ++first) {
    std::vector<Answer> expected = whole;
    for (std::size_t i = 0; i < exchanges.size(); ++i) {
      const auto& asked = std::get<InferRequest>(exchanges[i].request).outputs =
          subsets[(first + i) % subsets.size()];
      std::erase_if(*expected[i],
                    [&](const Tensor& output) { return find_named(asked, output.name) == nullptr; });
    }
    probe.expect(expected, exchanges, "asking for some outputs");
  }
}

// Splits off the first byte, which cuts any wider element in two, and then splits into thirds.
void split_inputs(BackendProbeContext& probe) {
  require_plain_calls(probe);
  Exchanges exchanges = small_batch(probe);
  const auto expected = probe.send_individually(exchanges);
  for (const backends::InputParts& parts :
       {backends::InputParts{{backends::kCpu, 1}, {backends::kCpu}},
        backends::InputParts{{backends::kCpu}, {backends::kPinned}, {backends::kCpu}}}) {
    for (fixtures::Exchange& exchange : exchanges) {
      exchange.memory.emplace();
      for (const Tensor& input : std::get<InferRequest>(exchange.request).inputs) {
        if (input.bytes.size() >= parts.size()) exchange.memory->inputs.by_name[input.name] = parts;
      }
    }
    probe.expect(expected, exchanges, fmt::format("with each input in {} buffers", parts.size()));
  }
}

void each_allocation_fails(BackendProbeContext& probe) {
  constexpr std::size_t kMaxTried = 64;
  const Exchanges exchanges = probe.spec().decoupled ? requests_of(probe, {1}) : small_batch(probe);
  const auto expected = probe.send_individually(exchanges);
  bool struck = false;
  for (const std::string_view call : std::span(backends::kFailableCalls).first(3)) {
    for (std::size_t nth = 1; nth <= kMaxTried; ++nth) {
      probe.expect(expected, exchanges, fmt::format("with {} number {} failing", call, nth),
                   {.calls = {{std::string(call), nth}}});
      if (!probe.last_step().idle_faults.empty()) break;
      struck = true;
      probe.expect(expected, exchanges, fmt::format("after {} number {} had failed", call, nth));
    }
  }
  if (!struck) probe.skip({"the backend allocates nothing"});
}

struct BackendProbe {
  conformance::RuleId rule;
  std::string_view name;
  BackendProbeContext::Script script;
};

constexpr auto kBackendProbes = std::to_array<BackendProbe>({
    {"backend.lifecycle", "load-infer-unload", lifecycle},
    {"backend.batched-equals-alone", "small-batch", batched_equals_alone},
    {"backend.no-history", "large-small-large", large_small_large},
    {"backend.output-subsets", "every-subset", every_subset},
    {"backend.split-inputs", "two-and-three-buffers", split_inputs},
    {"backend.survives-failures", "each-allocation", each_allocation_fails},
});

void add_to_result(BackendProbeResult ended, const BackendProbe& probe, CaseResult& result) {
  const conformance::RuleId repeatable = "backend.repeatable";
  if (ended.noise) result.findings.emplace_back(*std::move(ended.noise)).rule = &*repeatable;
  if (ended.skip) {
    result.skip(*std::move(ended.skip));
    return;
  }
  result.checked_rules.set(conformance::index_of(*probe.rule));
  if (ended.failure) {
    result.findings.emplace_back(*std::move(ended.failure)).rule = &*probe.rule;
  } else if (probe.script != lifecycle) {
    result.checked_rules.set(conformance::index_of(*repeatable));
  }
}

BackendProbeResult run_script(const BackendProbe& probe, const fixtures::Case& holder,
                              std::span<const InferRequest> samples, const OpenResult& opening,
                              const RunSettings& settings, CaseResult& result) {
  if (const auto* setup_failure = std::get_if<SetupFailure>(&opening)) {
    if (probe.script != lifecycle) return {.skip = conformance::Skip{"the model does not load"}};
    return {.failure = conformance::Finding{.message = printable(setup_failure->reason)}};
  }
  Session& session = *std::get<std::unique_ptr<Session>>(opening);
  BackendProbeContext context(session, kProbedForm, *session.engine()->model(holder.models.front().name),
                              samples, settings);
  BackendProbeResult ended = context.run(probe.script);
  if (settings.keep_failures) result.failures = {with_steps({}, kProbedForm, context.steps())};
  const std::vector<std::string> faults = session.close();
  if (!faults.empty() && !ended.skip && !ended.failure)
    ended.failure = conformance::Finding{.message = "device: " + faults.front()};
  return ended;
}

}  // namespace

std::vector<Task> backend_probe_tasks(const fixtures::Case& holder, std::span<const InferRequest> samples,
                                      Target& target, RunSettings settings) {
  std::vector<Task> tasks;
  for (const BackendProbe& probe : kBackendProbes) {
    const auto run = [&probe, &holder, samples, &target, settings](CaseResult& result) {
      OIP_ASSIGN(const OpenResult opening, target.open(holder, kProbedForm));
      add_to_result(run_script(probe, holder, samples, opening, settings, result), probe, result);
      return Status();
    };
    const std::string id = fmt::format("conform/{}/{}[{}]/{}", probe.rule->id, probe.name,
                                       printable(holder.models.front().name), name_of(kProbedForm));
    tasks.push_back({{.id = id, .wire = std::string(name_of(kProbedForm))}, kProbedForm, run, true, &holder});
  }
  return tasks;
}

}  // namespace oipcheck::harness
