// Cases per second on each wire form, beside a bare HTTP round trip through the same two libraries.
#include <benchmark/benchmark.h>
#include <httplib.h>

#include "backends/memory/simulated_device.h"
#include "fixtures/format/testing.h"
#include "harness/runner/runner.h"
#include "harness/targets/embedded_target.h"
#include "transport/clients/http_connection.h"

namespace oipcheck::harness {
namespace {

constexpr std::chrono::seconds kTimeout(30);

constexpr const char* kCases = R"(
definitions:
  request: &request
    infer:
      model: add_sub
      inputs:
        - &a {name: INPUT0, datatype: INT32, shape: [1, 16], generate: {seed: 1}}
        - {<<: *a, name: INPUT1, generate: {seed: 1}}
      outputs: [OUTPUT1]
    expect:
      outputs: [{name: OUTPUT1, datatype: INT32, shape: [1, 16], data: [0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0]}]
cases:
  - {name: one request, <<: *request}
  - {name: three together, together: [*request, *request, *request], expect: {batches: [[1, 1, 1]]}}
)";

void count_per_second(benchmark::State& state, const char* name) {
  state.counters[name] =
      benchmark::Counter(static_cast<double>(state.iterations()), benchmark::Counter::kIsRate);
}

// An iteration builds a fresh engine, sends, compares and audits the device.
void run_one_case(benchmark::State& state, const Task& task) {
  while (state.KeepRunning()) {
    if (run_tasks({&task, 1}).count(Verdict::kPassed) != 1) state.SkipWithError("the case did not pass");
  }
  count_per_second(state, "cases");
}

void bare_http_round_trip(benchmark::State& state) {
  httplib::Server server;
  server.set_tcp_nodelay(true).set_keep_alive_max_count(SIZE_MAX);
  server.Post("/", [](const httplib::Request& request, httplib::Response& response) {
    response.body = request.body;
  });
  const std::string url = fmt::format("http://127.0.0.1:{}/", server.bind_to_any_port("127.0.0.1"));
  const std::jthread listener([&] { server.listen_after_bind(); });
  transport::HttpConnection connection;
  const std::string body(400, 'x');
  while (state.KeepRunning()) {
    if (connection.exchange({"POST", url, {}, {body}}, {.timeout = kTimeout}).body != body)
      state.SkipWithError("wrong echo");
  }
  server.stop();
  count_per_second(state, "round_trips");
}

}  // namespace
}  // namespace oipcheck::harness

int main(int argc, char** argv) {
  using namespace oipcheck;
  using namespace oipcheck::harness;
  benchmark::Initialize(&argc, argv);
  const fixtures::Suite suite = fixtures::load_text(kCases);
  const auto in_real_time = [](auto* registered) {
    registered->UseRealTime()->Unit(benchmark::kMicrosecond);
  };
  in_real_time(benchmark::RegisterBenchmark("bare-http-round-trip", bare_http_round_trip));
  const auto target = make_embedded_target(backends::make_simulated_device(), kTimeout);
  for (const Task& task : fixture_tasks(suite.cases, *target)) {
    const std::string name = task.blank.id.substr(std::string_view("d/f/").size());
    in_real_time(benchmark::RegisterBenchmark(name.c_str(), run_one_case, task));
  }
  return benchmark::RunSpecifiedBenchmarks() > 0 ? 0 : 1;
}
