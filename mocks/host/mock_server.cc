#include "oipcheck/mock_server.h"

#include "backends/memory/simulated_device.h"
#include "backends/tensor/text.h"
#include "mocks/behaviours/behaviours.h"
#include "mocks/host/mock_host.h"

namespace oipcheck {
namespace {

void require(const Status& status, std::vector<std::string> details = {}) {
  if (status.ok()) return;
  details.insert(details.begin(), "oipcheck: " + status.message());
  throw std::runtime_error(join(details, "\n"));
}

mocks::HostOptions host_options_for(const MockServer::Options& options) {
  fixtures::Diagnostics diagnostics;
  mocks::ModelSources models = mocks::find_model_sources(
      options.models, {.allowed_folders = options.allow_files, .python = {options.python}}, diagnostics);
  mocks::check_runtimes(models, diagnostics);
  std::vector<std::string> faults;
  for (const fixtures::Diagnostic& diagnostic : diagnostics) faults.push_back(diagnostic.text());
  if (!faults.empty()) require(invalid_argument("the models have faults"), faults);
  Result<mocks::Behaviours> behaviours = mocks::choose_behaviours(options.faults, {});
  require(behaviours.status());
  return {.models = std::move(models),
          .service = {.behaviours = *std::move(behaviours),
                      .seed = options.seed,
                      .profile = options.triton_profile ? mocks::Profile::kTriton : mocks::Profile::kClean,
                      .shared_memory = {options.shared_memory},
                      .journal_credentials = options.journal_credentials,
                      .control = {.is_on = true}}};
}

MockServer::Request request_of(const mocks::JournalEntry& entry) {
  const InferRequest& sent = entry.request;
  const mocks::CallOutcome outcome = entry.outcome->get();
  MockServer::Request request{std::string(name_of(entry.arrival.wire)),
                              sent.model,
                              sent.version,
                              sent.id,
                              {},
                              sent.parameters,
                              {},
                              {},
                              entry.error,
                              outcome.made_up,
                              std::string(name_of(*entry.arrival.action)),
                              {outcome.status, outcome.error, outcome.stub.matched ? outcome.stub.name : "",
                               outcome.stub.matched ? "" : outcome.stub.name, outcome.response_count,
                               outcome.has_ended, outcome.is_cancelled}};
  for (const auto& [name, value] : entry.arrival.headers) request.headers.emplace(to_lower(name), value);
  for (const Tensor& input : sent.inputs)
    request.inputs.push_back(
        {input.name, std::string(name_of(input.datatype)), input.shape, input.bytes, input.parameters});
  for (const RequestedOutput& output : sent.outputs) request.outputs.push_back(output.name);
  return request;
}

}  // namespace

struct MockServer::State {
  explicit State(mocks::HostOptions options) : host(sharing_the_device(std::move(options)), *device) {}

  mocks::HostOptions sharing_the_device(mocks::HostOptions options) const {
    if (options.service.shared_memory.system) options.service.shared_memory.cuda = device.get();
    return options;
  }

  std::unique_ptr<backends::Device> device = backends::make_simulated_device();
  mocks::MockHost host;
};

MockServer::MockServer() : MockServer(Options()) {}

MockServer::MockServer(const Options& options) : state_(std::make_unique<State>(host_options_for(options))) {
  require(state_->host.listen(), state_->host.notes());
}

MockServer::~MockServer() = default;

std::string MockServer::rest_url() const { return state_->host.rest_url(); }

std::string MockServer::grpc_address() const { return state_->host.grpc_address(); }

std::vector<MockServer::Request> MockServer::requests(const std::string& model) const {
  std::vector<Request> requests;
  for (const auto& entry : state_->host.service().journal.entries(model))
    requests.push_back(request_of(*entry));
  return requests;
}

std::uint64_t MockServer::request_count(const std::string& model) const {
  return state_->host.service().journal.count(model);
}

void MockServer::add_stub(const std::string& json) {
  require(state_->host.service().add_stub(json).status());
}

void MockServer::add_fault(const std::string& fault) {
  Result<mocks::Behaviour> behaviour = mocks::parse_fault(fault);
  require(behaviour.status());
  require(state_->host.service().behaviours.add(*std::move(behaviour), fault).status());
}

void MockServer::reset() { require(state_->host.service().reset()); }

}  // namespace oipcheck
