#include "harness/cli/flags.h"

#include <cmath>
#include <random>

#include "backends/codecs/wire.h"
#include "backends/triton_host/hosted_model.h"
#include "harness/cli/python_flag.h"

namespace oipcheck::harness {
namespace {

// Each use of the flag takes one value, so a path can follow it.
CLI::Option* add_repeatable(CLI::App& command, const std::string& flag, std::vector<std::string>& values,
                            const std::string& type, const std::string& help) {
  return command.add_option(flag, values, help + "; repeatable")->type_name(type)->allow_extra_args(false);
}

CLI::Option* add_paths(CLI::App& command, std::vector<std::string>& paths) {
  return command.add_option("PATH", paths, "Fixture files or folders; by default, the built-in fixtures")
      ->type_name("");
}

void add_allow_files(CLI::App& command, backends::RuntimeOptions& options) {
  add_repeatable(command, "--allow-files", options.allowed_folders, "DIR",
                 "Let fixtures read the files below this folder")
      ->check(CLI::Validator(CLI::ExistingDirectory).description(""));
}

void add_skip_missing_models(CLI::App& command, CheckOptions& options) {
  command.add_flag("--skip-missing-models", options.skip_missing_models,
                   "Skip a case whose model the server lacks, which otherwise fails");
}

void add_selection(CLI::App& command, SelectionOptions& options) {
  add_repeatable(command, "--filter", options.filters, "GLOB", "Only cases whose id matches (* and ?)");
  add_repeatable(command, "--wire", options.wires, "FORM", "Only this wire form")
      ->delimiter(',')
      ->check(CLI::IsMember(std::vector<std::string>(kWireNames.begin(), kWireNames.end())));
  command.add_option("--shard", options.shard, "Only the Ith of N shares of the cases")
      ->type_name("I/N")
      ->delimiter('/');
  command.parse_complete_callback([&options] {
    if (options.shard.first < 1 || options.shard.first > options.shard.second ||
        options.shard.second > INT_MAX)
      throw CLI::ValidationError("--shard", "expected I/N, with I from 1 to N");
  });
}

CLI::Option* add_choice(CLI::App& command, const char* flag, std::string& value,
                        const std::vector<std::string>& choices, const char* help) {
  return command.add_option(flag, value, help)
      ->type_name("")
      ->check(CLI::IsMember(choices))
      ->capture_default_str();
}

CLI::Option* add_device(CLI::App& command, std::string& device) {
  return add_choice(command, "--device", device, {"sim", "cuda", "auto", "stand-in"},
                    "What the mock's GPU memory is");
}

void add_runtime(CLI::App& command, backends::RuntimeOptions& options) {
  command.add_option("--onnx-library", options.onnx_library, "This libonnxruntime.so, such as a GPU build")
      ->type_name("FILE");
  add_choice(command, "--provider", options.provider,
             {backends::kProviders.begin(), backends::kProviders.end()},
             "Where ONNX models run; by default, cpu");
  command.add_option("--device-id", options.device_id, "The GPU for that provider")
      ->type_name("N")
      ->check(CLI::Range(0, INT_MAX).description(""));
  command.add_option("--engine-cache", options.engine_cache, "Keep TensorRT's engines here")
      ->type_name("DIR");
  command
      .add_option("--calibration-table", options.calibration_table,
                  "The ranges of a model's tensors, for trt8")
      ->type_name("FILE");
}

void add_libraries(CLI::App& command, backends::RuntimeOptions& options) {
  options.library_host = backends::make_hosted_model;
  add_repeatable(command, "--library", options.libraries, "FILE",
                 "Load this backend where a model names a library of its file name");
  command.add_flag("--allow-libraries", options.allow_libraries,
                   "Load any backend that a model names, which runs its code");
}

CLI::Option* add_pem(CLI::App& command, const char* flag, std::string& path, const char* help) {
  return command.add_option(flag, path, help)
      ->type_name("FILE")
      ->check(CLI::Validator(CLI::ExistingFile).description(""));
}

void add_limit(CLI::App& command, const char* flag, std::size_t& value, std::size_t least, const char* help) {
  command.add_option(flag, value, help)
      ->type_name("N")
      ->check(CLI::Range(least, kMaxMessageBytes).description(""))
      ->capture_default_str();
}

// This is written out because CLI::Range lets NaN through.
std::string check_timeout(const std::string& text) {
  double seconds = 0;
  const bool legal = CLI::detail::lexical_cast(text, seconds) && seconds >= 0.001 && seconds <= 86400;
  if (legal) return "";
  return "expected seconds from 0.001 to 86400, got " + text;
}

CLI::Option* for_the_embedded_mock(CLI::Option* option) {
  return option->excludes("--rest")->excludes("--grpc");
}

std::vector<CLI::Option*> add_behaviours(CLI::App& command, BehaviourOptions& options) {
  return {add_repeatable(command, "--fault", options.faults, "NAME",
                         "Make the mock misbehave: NAME[=VALUE][@WHEN] (see list --faults)"),
          add_repeatable(command, "--quirk", options.quirks, "NAME",
                         "Make the mock odd but legal (see list --quirks)"),
          command.add_option("--seed", options.seed, "For all that goes by chance")
              ->type_name("N")
              ->check(CLI::Validator(CLI::NonNegativeNumber).description("")),
          add_choice(command, "--profile", options.profile, {"clean", "triton"},
                     "With triton, the mock copies Triton's statuses and reply formats")};
}

void add_addresses(CLI::App& command, ServerOptions& options) {
  command.add_option("--rest", options.rest, "Another server's REST address")->type_name("URL");
  command.add_option("--grpc", options.grpc, "Another server's gRPC address")->type_name("HOST:PORT");
}

void add_client_tls(CLI::App& command, ServerOptions& options) {
  CLI::Option* cacert = add_pem(command, "--cacert", options.cacert, "Trust only these certificates");
  CLI::Option* cert = add_pem(command, "--cert", options.cert, "The client's certificate");
  add_pem(command, "--key", options.key, "Its private key")->needs(cert);
  command.add_flag("--insecure", options.insecure, "Do not verify the server's certificate")
      ->excludes(cacert);
}

template <typename Port>
CLI::Option* add_port(CLI::App& command, const char* flag, Port& port, const char* help) {
  return command.add_option(flag, port, help)->type_name("PORT")->check(CLI::Range(0, 65535).description(""));
}

void add_server(CLI::App& command, ServerOptions& options) {
  add_addresses(command, options);
  command.add_option("--timeout", options.timeout_seconds, "Limit on each request")
      ->type_name("SECONDS")
      ->check(check_timeout)
      ->capture_default_str();
  command.add_option("--wait-ready", options.wait_seconds, "First wait for readiness, at most this long")
      ->type_name("[SECONDS]")
      ->expected(0, 1)
      ->default_str("60")
      ->check(check_timeout);
  add_repeatable(command, "-H,--header", options.headers, "'NAME: VALUE'",
                 "Send this with every request, or each line of @FILE");
  add_client_tls(command, options);
  command.add_option("--max-reply-bytes", options.max_reply_bytes, "Give up on larger replies")
      ->type_name("N")
      ->check(CLI::Range(std::size_t{1}, kMaxMessageBytes).description(""));
}

void add_checking(CLI::App& command, CheckOptions& options) {
  add_server(command, options.server);
  add_selection(command, options);
  add_allow_files(command, options.runtime);
  command.add_flag("--strict", options.strict,
                   "Fail on warnings too, and if a fixture's optional tensor is refused");
  command.add_option("--known-failures", options.known_failures, "Cases that are expected to fail")
      ->type_name("FILE");
  command
      .add_option("--write-known-failures", options.write_known_failures,
                  "Write this run's failures as such a file")
      ->type_name("FILE");
  command.add_option("--json", options.json, "Write a JSON report")->type_name("FILE");
  command.add_option("--junit", options.junit, "Write a JUnit report")->type_name("FILE");
  command.add_option("--html", options.html, "Write an HTML report")->type_name("FILE");
  command.add_option("--skip-exit-code", options.skip_exit_code, "Exit status when every case is skipped")
      ->type_name("N")
      ->check(CLI::Range(0, 255).description(""))
      ->capture_default_str();
  command.add_option("--save-failures", options.save_failures, "Write each failure as a fixture")
      ->type_name("DIR");
  command.add_flag("-v,--verbose", options.verbose, "Print a line for every case");
}

void add_allow_crashes(CLI::App& command, CheckOptions& options) {
  command.add_flag("--allow-crashes", options.allow_crashes,
                   "Also send another server the requests that are known to bring some down");
}

void add_probing(CLI::App& command, CheckOptions& options) {
  command.add_flag("--allow-reload", options.allow_reload,
                   "Let a probe or a raw step load and unload models");
  command.add_flag("--allow-shared-memory", options.allow_shared_memory,
                   "Let a probe or a raw step register shared memory with the server");
  add_allow_crashes(command, options);
  command.add_flag("--in-process", options.in_process,
                   "Load backend libraries in this process, for a debugger");
}

void add_models_under_test(CLI::App& command, ConformOptions& options) {
  command.add_option("--model", options.models, "The models to send requests to")->type_name("NAME");
  command
      .add_option("--model-version", options.model_version, "Their version, for a server that demands one")
      ->type_name("VERSION");
  command.add_flag("--all-models", options.all_models, "Every ready model of the repository index instead")
      ->excludes("--model")
      ->excludes("--model-version");
  command.add_flag("--echo", options.echo, "The models return their inputs");
  command.add_option("--sample", options.sample, "A valid request, as a fixture or a JSON body")
      ->type_name("FILE");
}

// Unlike CLI::Range, it lets no NaN through.
CLI::Validator is_a_number(const std::function<bool(double)>& is_legal, const std::string& wanted) {
  const auto check = [=](const std::string& text) {
    double value = 0;
    const bool legal = CLI::detail::lexical_cast(text, value) && std::isfinite(value) && is_legal(value);
    return legal ? "" : fmt::format("expected {}, got {}", wanted, text);
  };
  return {check, ""};
}

void add_tolerance(CLI::App& command, fixtures::Tolerance& tolerance) {
  const auto not_negative = is_a_number([](double value) { return value >= 0; }, "a number of 0 or more");
  const auto up_to_one = [](double lowest) {
    return is_a_number([=](double value) { return value > lowest && value <= 1; },
                       fmt::format("a number above {} and at most 1", lowest));
  };
  command.add_option("--abs", tolerance.abs, "Floats may differ from those by so much")
      ->type_name("X")
      ->check(not_negative);
  command.add_option("--rel", tolerance.rel, "And by this share of them")
      ->type_name("X")
      ->check(not_negative);
  command.add_option("--ulp", tolerance.ulp, "Or by so many representable values")
      ->type_name("N")
      ->check(not_negative);
  command.add_option("--cosine", tolerance.cosine, "Each row of floats must have at least this cosine")
      ->type_name("X")
      ->check(up_to_one(-1));
  command.add_option("--top-k", tolerance.top_k, "Each row of floats must have the same K best, in order")
      ->type_name("K")
      ->check(is_a_number([](double value) { return value >= 1; }, "a number of 1 or more"));
  command
      .add_option("--share", tolerance.share, "Only this share of the floats, or of their rows, must hold")
      ->type_name("X")
      ->check(up_to_one(0));
}

void add_exploring(CLI::App& command, ExploreOptions& options, const char* model_flag) {
  add_models_under_test(command, options);
  add_allow_crashes(command, options);
  add_limit(command, "--requests", options.requests, 1, "Stop after so many");
  command.add_option("--seconds", options.seconds, "Or after so long")
      ->type_name("SECONDS")
      ->check(check_timeout)
      ->capture_default_str();
  command.add_option(model_flag, options.oracle, "Take the expected outputs from this ONNX model")
      ->type_name("FILE")
      ->excludes("--all-models");
  add_tolerance(command, options.tolerance);
  add_checking(command, options);
  add_runtime(command, options.runtime);
  for (CLI::Option* behaviour : add_behaviours(command, options.behaviours)) {
    if (!behaviour->check_name("--seed")) for_the_embedded_mock(behaviour);
  }
  options.behaviours.seed = std::random_device()();
}

}  // namespace

CLI::App* add_run(CLI::App& app, RunOptions& options) {
  CLI::App& run = *app.add_subcommand("run", "Run fixtures against the embedded mock or another server");
  run.footer("Example: oipcheck run bug.yaml --rest http://127.0.0.1:8000 --model-map echo=my_model");
  add_paths(run, options.paths);
  add_checking(run, options);
  add_skip_missing_models(run, options);
  run.add_option("-j,--jobs", options.jobs, "Run up to so many independent cases at once on that server")
      ->type_name("N")
      ->check(CLI::Range(1, 256).description(""))
      ->capture_default_str();
  add_repeatable(run, "--model-map", options.model_map, "OURS=THEIRS",
                 "That server's name for a fixture's model");
  run.add_flag("--update", options.update, "First record the snapshots that are missing or fail");
  run.add_flag("--dry-run", options.dry_run, "Run nothing, and print each chosen case as a line of JSON");
  run.add_option("--only-cases", options.only_cases,
                 "Of the chosen cases, only those whose ids are this file's lines")
      ->type_name("FILE");
  for_the_embedded_mock(add_device(run, options.device));
  for_the_embedded_mock(
      run.add_flag("--show-copies", options.show_copies, "Print the copies that each case made"));
  run.add_option("--save-outputs", options.save_outputs, "Write each reply's outputs as a .npz file")
      ->type_name("DIR");
  add_runtime(run, options.runtime);
  add_libraries(run, options.runtime);
  add_python(run, options.runtime.python, options.paths);
  add_probing(run, options);
  std::ranges::for_each(add_behaviours(run, options.behaviours), for_the_embedded_mock);
  return &run;
}

CLI::App* add_conform(CLI::App& app, ConformOptions& options) {
  CLI::App& conform = *app.add_subcommand("conform", "Check a server against the protocol's rules");
  conform.footer(
      "Example: oipcheck conform --rest http://127.0.0.1:8000 --grpc 127.0.0.1:8001 --model my_model");
  add_models_under_test(conform, options);
  add_probing(conform, options);
  add_checking(conform, options);
  CLI::Option* served = for_the_embedded_mock(
      add_repeatable(conform, "--models", options.served, "PATH",
                     "Check the embedded mock on these models, as it serves them for mock"));
  CLI::Option* python = for_the_embedded_mock(add_python(conform, options.runtime.python, options.served));
  CLI::Option* library =
      conform.add_option("--library", options.library, "Check this Triton backend, in place of a server")
          ->type_name("FILE");
  conform.add_option("--config", options.config, "Its model's config.pbtxt")
      ->type_name("FILE")
      ->needs(library);
  add_device(conform, options.device)->needs(library);
  for_the_embedded_mock(library);
  library->excludes(served)->excludes(python);
  for (const char* flag : {"--model", "--all-models", "--model-version", "--echo"}) library->excludes(flag);
  for (CLI::Option* behaviour : add_behaviours(conform, options.behaviours))
    for_the_embedded_mock(behaviour)->excludes(library);
  return &conform;
}

CLI::App* add_explore(CLI::App& app, ExploreOptions& options) {
  CLI::App& explore =
      *app.add_subcommand("explore", "Generate requests, and shrink those that fail to fixtures");
  explore.footer("Example: oipcheck explore --rest http://127.0.0.1:8000 --model my_echo --echo --seed 1");
  options.save_failures = "oipcheck-failures";
  add_exploring(explore, options, "--oracle");
  return &explore;
}

CLI::App* add_diff(CLI::App& app, ExploreOptions& options) {
  CLI::App& diff =
      *app.add_subcommand("diff", "Report where a server differs from another, or from an ONNX model");
  diff.footer(
      "Example: oipcheck diff --rest http://new:8000 --against-rest http://old:8000 --model my_model --rel "
      "1e-5");
  options.diffs = true;
  add_exploring(diff, options, "--against-model");
  add_skip_missing_models(diff, options);
  add_paths(diff, options.paths)
      ->description("Fixtures to send; by default, requests are generated")
      ->excludes("--model")
      ->excludes("--all-models")
      ->excludes("--model-version");
  diff.add_option("--against-rest", options.against.rest, "The reference's REST address")
      ->type_name("URL")
      ->excludes("--against-model");
  diff.add_option("--against-grpc", options.against.grpc, "The reference's gRPC address")
      ->type_name("HOST:PORT")
      ->excludes("--against-model");
  add_repeatable(diff, "--against-header", options.against.headers, "'NAME: VALUE'",
                 "Send this to the reference");
  add_repeatable(diff, "--model-map", options.model_map, "OLD=NEW",
                 "The reference's name for a model, and the server's");
  add_repeatable(diff, "--input-map", options.input_map, "OLD=NEW", "The same for an input");
  add_repeatable(diff, "--output-map", options.output_map, "OLD=NEW", "The same for an output");
  add_repeatable(diff, "--ignore-output", options.ignored_outputs, "NAME",
                 "Do not compare this output, of either side");
  return &diff;
}

CLI::App* add_list(CLI::App& app, ListOptions& options) {
  CLI::App& list = *app.add_subcommand("list", "Print one case id, rule, fault or quirk per line");
  list.footer("Example: oipcheck list --filter 'memory/*' --wire direct");
  CLI::Option* paths = add_paths(list, options.paths);
  add_selection(list, options);
  add_allow_files(list, options.runtime);
  for (CLI::Option* flag :
       {list.add_flag("--rules", options.rules, "The protocol's rules instead"),
        list.add_flag("--backend-rules", options.backend_rules, "The rules for a Triton backend instead"),
        list.add_flag("--faults", options.faults, "The mock's faults instead"),
        list.add_flag("--field-faults", options.field_faults, "Those reported of other servers instead"),
        list.add_flag("--quirks", options.quirks, "The mock's quirks instead")})
    flag->excludes(paths)->excludes("--filter")->excludes("--wire");
  list.add_flag("-v,--verbose", options.verbose, "Describe each of those, after a tab");
  return &list;
}

CLI::App* add_lint(CLI::App& app, LintOptions& options) {
  CLI::App& lint = *app.add_subcommand("lint", "Check fixtures, model files and Triton model repositories");
  lint.footer("Example: oipcheck lint fixtures model_repository");
  lint.add_option("PATH", options.paths, "Files or folders")->type_name("");
  add_allow_files(lint, options.runtime);
  add_python(lint, options.runtime.python, options.paths);
  lint.add_flag("--strict", options.strict, "Fail on warnings too");
  return &lint;
}

CLI::App* add_mock(CLI::App& app, MockOptions& options) {
  CLI::App& mock = *app.add_subcommand("mock", "Serve models over REST and gRPC until SIGINT or SIGTERM");
  mock.footer("Example: oipcheck mock --models model_repository --profile triton --fault status=503@1-2");
  add_repeatable(mock, "--models", options.models, "PATH",
                 "Serve this Triton repository, model file, or YAML of models and stubs");
  add_repeatable(mock, "--replay", options.replayed, "FILE",
                 "Serve the replies that this saved failure has seen");
  mock.add_option("--host", options.host, "Address to listen on")
      ->type_name("HOST")
      ->capture_default_str()
      ->check([](const std::string& host) { return host.empty() ? "must not be empty" : ""; });
  add_port(mock, "--rest-port", options.rest_port, "0 takes any free port")->capture_default_str();
  add_port(mock, "--grpc-port", options.grpc_port, "0 takes any free port")->capture_default_str();
  add_port(mock, "--metrics-port", options.metrics_port, "Serve /metrics on this port too");
  add_choice(mock, "--model-control", options.model_control, {"open", "explicit", "none"},
             "Load all at the start, load none, or load all and refuse load calls");
  mock.add_flag("--until-eof", options.until_eof,
                "End at once when standard input closes, as a pipe does with its owner");
  mock.add_flag("--shared-memory", options.shared_memory, "Let clients register shared memory");
  CLI::Option* certificate = add_pem(mock, "--tls-cert", options.tls_cert, "Serve TLS with this certificate");
  add_pem(mock, "--tls-key", options.tls_key, "Its private key")->needs(certificate);
  add_pem(mock, "--tls-client-ca", options.tls_client_ca, "Require a client certificate from this authority")
      ->needs(certificate);
  add_limit(mock, "--max-request-bytes", options.max_request_bytes, 1, "Refuse larger requests");
  add_limit(mock, "--max-connections", options.max_connections, 1, "Refuse more REST connections");
  add_limit(mock, "--max-queue", options.limits.waiting_requests, 1,
            "Refuse more waiting requests for a model");
  add_limit(mock, "--max-sequences", options.limits.live_sequences, 1,
            "Refuse more live sequences for a model");
  add_limit(mock, "--journal-bytes", options.journal_bytes, 0, "Keep so much of the latest requests");
  mock.add_flag("--journal-credentials", options.journal_credentials,
                "Keep credentials in the journal, which otherwise masks them");
  mock.add_flag("--journal-inner", options.journal_inner,
                "Also keep the requests that ensembles and models send to models");
  mock.add_flag("--allow-control", options.allows_control,
                "Let clients beyond loopback add stubs and faults");
  add_repeatable(mock, "--control-host", options.control_hosts, "NAME",
                 "Let them do so under this host name too");
  add_repeatable(mock, "--trace-config", options.trace_config, "SETTING=VALUE",
                 "A trace setting to start with, as in Triton");
  add_device(mock, options.device);
  add_behaviours(mock, options.behaviours);
  add_runtime(mock, options.runtime);
  add_libraries(mock, options.runtime);
  add_python(mock, options.runtime.python, options.models);
  // This is for the Python package's load_model, so the help leaves it out.
  mock.add_option("--python-host-socket", options.runtime.python.host_socket)->group("");
  mock.add_option("--timeout", options.timeout_seconds, "Limit on a Python model's work for one request")
      ->type_name("SECONDS")
      ->check(check_timeout)
      ->capture_default_str();
  add_allow_files(mock, options.runtime);
  add_choice(mock, "--compute-units", options.runtime.compute_units,
             {backends::kComputeUnits.begin(), backends::kComputeUnits.end()}, "For Core ML models");
  mock.add_flag("--made-up-outputs", options.runtime.made_up_outputs,
                "Run no model file of a Triton repository");
  return &mock;
}

CLI::App* add_record(CLI::App& app, RecordOptions& options) {
  CLI::App& record =
      *app.add_subcommand("record", "Pass traffic on to a server, and write it as cases and stubs");
  record.footer("Example: oipcheck record --rest http://staging:8000 --grpc staging:8001 --out recorded");
  add_addresses(record, options.server);
  record.add_option("--out", options.folder, "A new folder for the files")->type_name("DIR")->required();
  add_port(record, "--rest-port", options.rest_port,
           "Listen here, by default on 8000; 0 takes any free port");
  add_port(record, "--grpc-port", options.grpc_port,
           "Listen here, by default on 8001; 0 takes any free port");
  add_limit(record, "--max-cases", options.max_cases, 1, "Write no more cases");
  add_limit(record, "--max-bytes", options.max_bytes, 1, "Write no more tensor data");
  add_client_tls(record, options.server);
  return &record;
}

CLI::App* add_import(CLI::App& app, ImportOptions& options) {
  CLI::App& command =
      *app.add_subcommand("import", "Make a fixture of curl commands, requests or perf_analyzer's input");
  command.footer("Example: oipcheck import request.json --model my_model --out cases/first.yaml");
  command.add_option("SOURCE", options.source, "A file, - for standard input, or a curl command")
      ->type_name("")
      ->required();
  command.add_option("--model", options.model, "The model, if the source names none or another")
      ->type_name("NAME");
  command
      .add_option("--config", options.config,
                  "The model's config.pbtxt, for the datatypes that perf_analyzer's input lacks")
      ->type_name("FILE");
  command.add_option("--out", options.out, "Write this new file, and not to standard output")
      ->type_name("FILE");
  command.add_flag("--snapshot", options.snapshot, "Hold each request to a snapshot");
  add_allow_files(command, options.runtime);
  return &command;
}

}  // namespace oipcheck::harness
