#pragma once

// The commands and their options, after the flags have been parsed. Each command returns the exit status.

#include <optional>
#include <string>
#include <vector>

#include "backends/runtimes/runtime_options.h"
#include "backends/tensor/messages.h"
#include "harness/backends/worker_messages.h"
#include "mocks/engine/engine_limits.h"
#include "mocks/engine/server.h"
#include "mocks/service/journal.h"

namespace oipcheck::harness {

inline constexpr int kExitOk = 0;
inline constexpr int kExitFailed = 1;
inline constexpr int kExitBadInput = 2;
inline constexpr int kExitBroken = 3;  // The target is unreachable, or the harness is at fault.

inline constexpr double kDefaultTimeoutSeconds = 30;
inline constexpr const char* kWorkerFlag = "--worker";
inline constexpr const char* kDefaultDevice = "sim";

inline constexpr std::size_t kDefaultProbeReplyBytes = std::size_t{64} << 20;

struct SelectionOptions {
  std::vector<std::string> filters;
  std::vector<std::string> wires;
  std::pair<std::size_t, std::size_t> shard{1, 1};
};

struct ListOptions : SelectionOptions {
  std::vector<std::string> paths;
  backends::RuntimeOptions runtime;
  bool rules = false;
  bool backend_rules = false;
  bool faults = false;
  bool field_faults = false;
  bool quirks = false;
  bool verbose = false;
};

struct LintOptions {
  std::vector<std::string> paths;
  backends::RuntimeOptions runtime;
  bool strict = false;
};

struct ServerOptions {
  std::optional<std::string> rest;
  std::optional<std::string> grpc;
  double timeout_seconds = kDefaultTimeoutSeconds;
  std::optional<double> wait_seconds;
  std::string cacert;
  std::string cert;
  std::string key;
  bool insecure = false;
  std::vector<std::string> headers;
  std::optional<std::size_t> max_reply_bytes;

  bool names_a_server() const { return rest || grpc; }
};

struct BehaviourOptions {
  std::vector<std::string> faults;
  std::vector<std::string> quirks;
  std::uint64_t seed = 0;
  std::string profile = "clean";
};

// What the commands that check a target share.
struct CheckOptions : SelectionOptions {
  ServerOptions server;
  std::optional<std::string> only_cases;
  std::optional<std::string> known_failures;
  std::optional<std::string> write_known_failures;
  std::optional<std::string> json;
  std::optional<std::string> junit;
  std::optional<std::string> html;
  int skip_exit_code = kExitBadInput;
  bool strict = false;
  bool verbose = false;
  bool show_copies = false;
  std::optional<std::string> save_outputs;
  backends::RuntimeOptions runtime;
  std::string device = kDefaultDevice;
  std::optional<std::string> save_failures;
  BehaviourOptions behaviours;
  std::size_t jobs = 1;
  bool skip_missing_models = false;
  bool allow_reload = false;
  bool allow_shared_memory = false;
  bool allow_crashes = false;
  bool in_process = false;
  std::vector<std::string> arguments;  // These are the program's own.
  std::optional<WorkerJob> job;        // This is set if the process is a worker.
};

struct RunOptions : CheckOptions {
  std::vector<std::string> paths;
  std::vector<std::string> model_map;
  bool update = false;
  bool dry_run = false;
};

struct ConformOptions : CheckOptions {
  std::vector<std::string> served;  // The embedded mock serves these paths, in place of its built-in models.
  std::vector<std::string> models;
  bool all_models = false;
  std::string model_version;
  bool echo = false;
  std::optional<std::string> sample;
  std::optional<std::string> library;
  std::string config;
};

// These serve `diff` too, which has a reference.
struct ExploreOptions : ConformOptions {
  bool diffs = false;

  std::vector<std::string> paths;
  std::size_t requests = 2000;
  double seconds = 30;
  std::optional<std::string> oracle;
  ServerOptions against;
  fixtures::Tolerance tolerance;
  std::vector<std::string> model_map;
  std::vector<std::string> input_map;
  std::vector<std::string> output_map;
  std::vector<std::string> ignored_outputs;
};

struct MockOptions {
  std::vector<std::string> models;
  std::vector<std::string> replayed;
  std::string host = "127.0.0.1";
  int rest_port = 8000;
  int grpc_port = 8001;
  std::optional<int> metrics_port;
  double timeout_seconds = kDefaultTimeoutSeconds;
  std::string model_control = "open";
  bool shared_memory = false;
  bool until_eof = false;
  std::string tls_cert;
  std::string tls_key;
  std::string tls_client_ca;
  std::size_t max_request_bytes = kMaxMessageBytes;
  std::size_t max_connections = mocks::kDefaultMaxConnections;
  mocks::EngineLimits limits;
  std::size_t journal_bytes = mocks::kDefaultJournalBytes;
  bool journal_credentials = false;
  bool journal_inner = false;
  bool allows_control = false;
  std::vector<std::string> control_hosts;
  std::vector<std::string> trace_config;
  std::string device = kDefaultDevice;
  BehaviourOptions behaviours;
  backends::RuntimeOptions runtime;
};

struct RecordOptions {
  ServerOptions server;
  std::string folder;
  std::optional<int> rest_port;
  std::optional<int> grpc_port;
  std::size_t max_cases = 1000;
  std::size_t max_bytes = std::size_t{256} << 20;
};

struct ImportOptions {
  std::vector<std::string> source;  // This is one file, or a curl command as one word or as many.
  std::string model;
  std::string config;
  std::string out;
  bool snapshot = false;
  backends::RuntimeOptions runtime;
};

int run_command(const RunOptions& options);
int conform_command(ConformOptions options);
int conform_library(const ConformOptions& options);
int explore_command(ExploreOptions options);
int list_command(const ListOptions& options);
int lint_command(const LintOptions& options);
int mock_command(const MockOptions& options);
int record_command(const RecordOptions& options);
int import_command(const ImportOptions& options);
std::string version_text();

}  // namespace oipcheck::harness
