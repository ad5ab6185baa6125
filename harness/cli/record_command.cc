#include <filesystem>
#include <iostream>

#include "backends/codecs/grpc_status.h"
#include "harness/cli/server_access.h"
#include "harness/cli/serving_process.h"
#include "harness/cli/shared_steps.h"
#include "harness/record/recorded_fixture.h"
#include "harness/record/recorder.h"
#include "mocks/grpc/grpc_server.h"
#include "mocks/rest/rest_server.h"

namespace oipcheck::harness {
namespace {

// What the proxy's two servers serve. Both always listen, so that the ready line is the mock's.
class Proxy final : public transport::EndpointWrapper {
 public:
  Proxy(RemoteServer& server, Recorder& recorder)
      : EndpointWrapper(server), server_(server), recorder_(recorder) {}

  void start_call(transport::RawCall call, transport::OnAnswer on_answer) override {
    if (const std::optional<transport::RawAnswer> refusal = refusal_of(call)) {
      on_answer(*refusal);
    } else {
      recorder_.start_call(server_, std::move(call), std::move(on_answer));
    }
  }

  std::shared_ptr<transport::RequestStream> start_stream(transport::RawCall call,
                                                         transport::OnAnswer on_answer) override {
    const std::optional<transport::RawAnswer> refusal = refusal_of(call);
    if (!refusal) return recorder_.start_stream(server_, std::move(call), std::move(on_answer));
    on_answer(*refusal);
    return std::make_shared<DeadEnd>();
  }

 private:
  class DeadEnd final : public transport::RequestStream {
   public:
    void write(std::string /*message*/) override {}
  };

  std::optional<transport::RawAnswer> refusal_of(const transport::RawCall& call) const {
    const bool on_rest = call.transport == Transport::kRest;
    if (server_.reaches(on_rest ? Wire::kRestJson : Wire::kGrpcRaw)) return std::nullopt;
    if (on_rest) return transport::http_error(502, "oipcheck record was given no --rest");
    return transport::RawAnswer{grpc_status_of(Code::kUnavailable), "oipcheck record was given no --grpc"};
  }

  RemoteServer& server_;
  Recorder& recorder_;
};

// A recording replaces no file, and two of one model could not be served together.
Status make_new_folder(const std::string& folder) {
  fixtures::Diagnostics ignored;
  std::error_code error;
  if (std::filesystem::is_directory(folder, error) &&
      !fixtures::find_fixture_files({&folder, 1}, nullptr, ignored).empty())
    return invalid_argument("{} already has YAML files; record into a new folder", printable(folder));
  std::filesystem::create_directories(folder, error);
  if (error) return invalid_argument("cannot make the folder {}: {}", printable(folder), error.message());
  return {};
}

// If the server is down, the proxy can take its port, and would then pass each call on to itself.
Status check_is_another(const std::optional<std::string>& address, const mocks::Server& own) {
  const std::string port = own.address().substr(own.address().rfind(':'));
  for (const char* host : {"127.0.0.1", "localhost", "0.0.0.0"}) {
    if ((to_lower(address.value_or("")) + "/").find(host + port + "/") == std::string::npos) continue;
    return invalid_argument(
        "the proxy would pass calls on to itself at {}; choose other ports with --rest-port and "
        "--grpc-port",
        own.address());
  }
  return {};
}

Status serve_until_stopped(const RecordOptions& options, transport::Endpoint& proxy,
                           const sigset_t& stop_signals) {
  const MockOptions usual;
  const ServerOptions& server = options.server;
  const auto with_a_hint = [](const Status& status) {
    return invalid_argument("{}; choose other ports with --rest-port and --grpc-port", status.message());
  };
  const auto rest = mocks::start_rest_server(
      proxy, {.port = options.rest_port.value_or(server.rest ? usual.rest_port : 0)});
  if (!rest.ok()) return with_a_hint(rest.status());
  const auto grpc = mocks::start_grpc_server(
      proxy, {.port = options.grpc_port.value_or(server.grpc ? usual.grpc_port : 0)});
  if (!grpc.ok()) return with_a_hint(grpc.status());
  OIP_TRY(check_is_another(server.rest, **rest));
  OIP_TRY(check_is_another(server.grpc, **grpc));
  std::cout << fmt::format("ready rest=http://{} grpc={}\n", (*rest)->address(), (*grpc)->address())
            << std::flush;
  int received = 0;
  sigwait(&stop_signals, &received);
  return {};
}

void print_summary(const Recording& recording, const std::string& folder) {
  std::map<std::string, std::size_t> left_out = recording.left_out();
  std::size_t cases = 0;
  std::size_t models = 0;
  std::size_t varying = 0;
  for (const auto& [name, model] : recording.models()) {
    if (!has_ever_answered(model)) {
      if (!model.cases.empty()) left_out["its model has only ever refused"] += model.cases.size();
      continue;
    }
    ++models;
    cases += model.cases.size();
    varying += std::ranges::count_if(model.cases, [](const RecordedCase& steps) {
      return std::ranges::any_of(
          steps, [](const RecordedStep& any) { return any.varies_wholly || !any.varying_outputs.empty(); });
    });
  }
  std::cerr << fmt::format("oipcheck: recorded {} of {} in {}, and dropped {}\n", count_of(cases, "case"),
                           count_of(models, "model"), printable(folder),
                           count_of(recording.repeat_count(), "repeat"));
  if (varying > 0)
    std::cerr << fmt::format(
        "oipcheck: a repeat got another answer in {}, where what varies is not compared\n",
        count_of(varying, "case"));
  for (const auto& [why, count] : left_out)
    std::cerr << fmt::format("oipcheck: {} not recorded: {}\n", count_of(count, "request"), why);
}

}  // namespace

int record_command(const RecordOptions& options) {
  if (!options.server.names_a_server())
    return fail(kExitBadInput, "name the server with --rest, --grpc or both");
  const sigset_t stop_signals = prepare_to_serve();
  const Result<ServerAccess> access = server_access(options.server, kMaxMessageBytes);
  if (!access.ok()) return fail(kExitBadInput, access.status().message());
  Recorder recorder(options.folder, {options.max_cases, options.max_bytes});
  // The server's clients are gone when this returns, and with them every call that was under way.
  const auto serve = [&]() -> Status {
    OIP_ASSIGN(const std::unique_ptr<RemoteServer> server, RemoteServer::make(access->remote));
    OIP_TRY(make_new_folder(options.folder));
    Proxy proxy(*server, recorder);
    return serve_until_stopped(options, proxy, stop_signals);
  };
  if (const Status status = serve(); !status.ok()) return fail(kExitBadInput, status.message());
  if (const Status status = recorder.finish(); !status.ok()) return fail(kExitBroken, status.message());
  print_summary(recorder.recording(), options.folder);
  return kExitOk;
}

}  // namespace oipcheck::harness
