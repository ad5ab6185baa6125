#include "harness/backends/backend_probes.h"

#include "backends/models/model_file.h"
#include "backends/triton_host/host_control.h"
#include "backends/triton_host/hosted_model.h"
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
  std::vector<std::string_view> calls(backends::kTritonAllocations.begin(),
                                      backends::kTritonAllocations.end());
  if (probe.spec().file->facts().uses_cuda)
    calls.insert(calls.end(), backends::kCudaAllocations.begin(), backends::kCudaAllocations.end());
  for (const std::string_view call : calls) {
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

// The requests take these places in turn.
BackendProbeContext::Script on_routes(std::vector<backends::RequestMemory> places,
                                      const std::string& circumstance) {
  return [places = std::move(places), circumstance](BackendProbeContext& probe) {
    require_plain_calls(probe);
    const Exchanges plain = small_batch(probe);
    std::vector<Exchanges> batches;
    for (std::size_t shift = 0; shift < places.size(); ++shift) {
      Exchanges placed = plain;
      for (std::size_t i = 0; i < placed.size(); ++i) placed[i].memory = places[(i + shift) % places.size()];
      // A backend may use the buffers of a lone request where they lie.
      batches.push_back({placed.front()});
      batches.push_back(std::move(placed));
    }
    // Kernels are slow here, so the search for noise is left until an answer differs.
    std::vector<Answer> expected;
    for (const fixtures::Exchange& exchange : plain) expected.push_back(probe.send({exchange}).front());
    if (std::ranges::all_of(batches, [&](const Exchanges& batch) { return probe.all_get(expected, batch); }))
      return;
    expected = probe.send_individually(plain);
    for (const Exchanges& batch : batches) probe.expect(expected, batch, circumstance);
  };
}

// This shows a missing wait for a copy into the backend's own memory, which the host cannot watch.
void at_once_and_late(BackendProbeContext& probe) {
  struct LateAgain {
    ~LateAgain() { backends::run_cuda_at_once(false); }
  };
  // The requests must differ, or a stale result would be the right one.
  Exchanges exchanges = small_batch(probe);
  const bool can_batch = exchanges.size() > 1 && !probe.spec().decoupled;
  if (!can_batch) exchanges = {probe.request(), probe.request()};
  std::vector<Answer> expected;
  {
    const LateAgain at_the_end;
    if (!backends::run_cuda_at_once(true))
      probe.skip({"only the simulated device can delay work", conformance::Skip::Cause::kInapplicable});
    expected = probe.send_individually(exchanges);
  }
  for (std::size_t i = 0; i < exchanges.size(); ++i)
    probe.expect(std::span(expected).subspan(i, 1), {exchanges[i]},
                 "when CUDA's work ran only once it was waited for");
  if (can_batch)
    probe.expect(expected, exchanges, "in a batch whose CUDA work ran only once it was waited for");
}

void on_another_gpu(BackendProbeContext& probe) {
  const Exchanges exchanges = requests_of(probe, {1});
  probe.expect(probe.send_individually(exchanges), exchanges, "sent again");
}

struct BackendProbe {
  conformance::RuleId rule;
  std::string name;
  BackendProbeContext::Script script;
  std::optional<backends::ModelSpec> model;  // If it is set, it takes the place of the user's.

  bool is_lifecycle() const { return rule == conformance::RuleId("backend.lifecycle"); }
};

void add_route_probes(const backends::ModelSpec& model, std::vector<BackendProbe>& probes) {
  using backends::kCpu, backends::kPinned, backends::kGpu;
  constexpr backends::Location kOtherGpu{backends::MemoryType::kGpu, 1};
  for (const backends::Location from : {kCpu, kPinned, kGpu, kOtherGpu}) {
    for (const backends::Location to : {kCpu, kPinned, kGpu, kOtherGpu}) {
      backends::ModelSpec placed = model;
      placed.memory.state = to;
      const std::string circumstance =
          fmt::format("with inputs in {} and outputs in {} memory", name_of(from), name_of(to));
      // The engine is to skip a route to a GPU that the machine lacks.
      placed.memory.inputs = from;
      probes.push_back({"backend.memory-routes", fmt::format("{}-to-{}", name_of(from), name_of(to)),
                        on_routes({{{{{from}}}, {to}}}, circumstance), std::move(placed)});
    }
  }
  const std::vector<backends::RequestMemory> mixed{
      {{{{kGpu}, {kCpu}}}, {kPinned}}, {{{{kPinned}, {kGpu}}}, {kGpu}}, {{{{kGpu}, {kGpu}}}, {kCpu}}};
  probes.push_back({"backend.memory-routes", "mixed", on_routes(mixed, "with each input in two memories")});
}

std::vector<BackendProbe> probes_of(const backends::ModelSpec& model) {
  std::vector<BackendProbe> probes{
      {"backend.lifecycle", "load-infer-unload", lifecycle},
      {"backend.batched-equals-alone", "small-batch", batched_equals_alone},
      {"backend.no-history", "large-small-large", large_small_large},
      {"backend.output-subsets", "every-subset", every_subset},
      {"backend.split-inputs", "two-and-three-buffers", split_inputs},
      {"backend.survives-failures", "each-allocation", each_allocation_fails},
  };
  std::optional<backends::ModelSpec> moved = backends::moved_to_gpu(model, 1);
  if (!model.file->facts().uses_cuda && !moved) return probes;
  probes.push_back({"backend.cuda-finished", "at-once-and-late", at_once_and_late});
  if (moved) probes.push_back({"backend.current-gpu", "second-gpu", on_another_gpu, std::move(moved)});
  add_route_probes(model, probes);
  return probes;
}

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
  } else if (!probe.is_lifecycle() && probe.rule != conformance::RuleId("backend.memory-routes")) {
    result.checked_rules.set(conformance::index_of(*repeatable));
  }
}

BackendProbeResult run_script(const BackendProbe& probe, const fixtures::Case& holder,
                              std::span<const InferRequest> samples, const OpenResult& opening,
                              const RunSettings& settings, CaseResult& result) {
  if (const auto* skip = std::get_if<conformance::Skip>(&opening)) return {.skip = *skip};
  if (const auto* setup_failure = std::get_if<SetupFailure>(&opening)) {
    if (!probe.is_lifecycle()) return {.skip = conformance::Skip{"the model does not load"}};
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
  for (const BackendProbe& probe : probes_of(holder.models.front())) {
    const auto own = std::make_shared<fixtures::Case>(holder);
    if (probe.model) own->models = {*probe.model};
    const auto run = [probe, own, samples, &target, settings](CaseResult& result) {
      OIP_ASSIGN(const OpenResult opening, target.open(*own, kProbedForm));
      add_to_result(run_script(probe, *own, samples, opening, settings, result), probe, result);
      return Status();
    };
    const std::string id = fmt::format("conform/{}/{}[{}]/{}", probe.rule->id, probe.name,
                                       printable(holder.models.front().name), name_of(kProbedForm));
    tasks.push_back(
        {{.id = id, .wire = std::string(name_of(kProbedForm))}, kProbedForm, run, true, own.get()});
  }
  return tasks;
}

}  // namespace oipcheck::harness
