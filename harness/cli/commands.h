#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backends/tensor/messages.h"

// The commands, after their flags have been parsed. Each returns the exit status.
namespace oipcheck {

inline constexpr int kExitOk = 0;
inline constexpr int kExitFailed = 1;
inline constexpr int kExitBadInput = 2;
inline constexpr int kExitBroken = 3;  // The target is unreachable, or the harness is at fault.

inline constexpr double kDefaultTimeoutSeconds = 30;
inline constexpr const char* kDefaultDevice = "sim";

struct ListOptions {
  std::vector<std::string> paths;
  std::vector<std::string> filters;
  std::vector<std::string> wires;
};

struct RunOptions : ListOptions {
  std::optional<std::string> rest;
  std::optional<std::string> grpc;
  std::vector<std::string> model_map;
  std::string device = kDefaultDevice;
  double timeout_seconds = kDefaultTimeoutSeconds;
  std::optional<std::string> known_failures;
  std::optional<std::string> json;
  std::optional<std::string> junit;
  int skip_exit_code = kExitBadInput;
  bool verbose = false;
  bool show_copies = false;
};

struct MockOptions {
  std::vector<std::string> models;
  std::string host = "127.0.0.1";
  int rest_port = 8000;
  int grpc_port = 8001;
  std::size_t max_request_bytes = kMaxMessageBytes;
  std::string device = kDefaultDevice;
};

int run_command(const RunOptions& options);
int list_command(const ListOptions& options);
int lint_command(const std::vector<std::string>& paths);
int mock_command(const MockOptions& options);

}  // namespace oipcheck
