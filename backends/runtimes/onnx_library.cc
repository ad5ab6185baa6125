#include "backends/runtimes/onnx_library.h"

#include <dlfcn.h>
#include <glob.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <optional>
#include <span>

#include "backends/system/companions.h"
#include "backends/tensor/text.h"

namespace oipcheck::backends {
namespace {

constexpr const char* kLibraryVariable = "OIPCHECK_ONNX_LIBRARY";

// The makers' builds would report to them over the network, and keep an identifier on the disk. This runs at
// the start, since the environment cannot safely change while other threads read it.
[[gnu::constructor]] void turn_telemetry_off() { setenv("ORT_DISABLE_TELEMETRY", "1", 0); }

std::string literal_pattern(std::string_view text) {
  std::string pattern;
  for (const char letter : text) {
    if (std::string_view("\\*?[{").find(letter) != std::string_view::npos) pattern += '\\';
    pattern += letter;
  }
  return pattern;
}

// The library of the onnxruntime package in a Python environment, or in a folder of `pip install --target`.
// Where several versions of Python share the environment, this is the newest library.
std::optional<std::string> library_in_environment(const std::string& environment) {
  const std::string pattern =
      literal_pattern(environment) + "/{lib*/python3*/*-packages/,}onnxruntime/capi/libonnxruntime.so.*";
  glob_t found{};
  const std::unique_ptr<glob_t, decltype(&globfree)> owner(&found, globfree);
  if (glob(pattern.c_str(), GLOB_BRACE, nullptr, &found) != 0) return std::nullopt;
  return *std::ranges::max_element(std::span(found.gl_pathv, found.gl_pathc),
                                   [](const char* a, const char* b) {
                                     return strverscmp(std::strrchr(a, '/'), std::strrchr(b, '/')) < 0;
                                   });
}

// A virtual environment may also see the packages of the user, and those of the Python that has made it.
std::optional<std::string> library_seen_from(const std::string& environment) {
  if (auto path = library_in_environment(environment)) return path;
  std::ifstream settings(environment + "/pyvenv.cfg");
  std::string base;
  bool inherits = false;
  for (std::string line; std::getline(settings, line);) {
    if (line.starts_with("home = "))
      base = std::filesystem::path(line.substr(line.find('=') + 2)).parent_path();
    if (line == "include-system-site-packages = true") inherits = true;
  }
  if (!inherits) return std::nullopt;
  if (const char* const home = std::getenv("HOME")) {
    if (auto path = library_in_environment(std::string(home) + "/.local")) return path;
  }
  // Debian's pip installs below /usr/local.
  if (auto path = library_in_environment(base + "/local")) return path;
  return library_in_environment(base);
}

std::optional<std::string> find_installed_library() {
  if (auto path = library_seen_from(installation_prefix())) return path;
  if (std::string path = companion_path("libonnxruntime.so"); access(path.c_str(), F_OK) == 0) return path;
  for (const char* const variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    const char* const environment = std::getenv(variable);
    if (environment == nullptr || *environment == '\0') continue;
    if (auto path = library_seen_from(environment)) return path;
  }
  return std::nullopt;
}

Result<void*> open_library(std::string& path) {
  if (const char* variable = std::getenv(kLibraryVariable); path.empty() && variable != nullptr)
    path = variable;
  if (path.empty()) path = find_installed_library().value_or("");
  if (!path.empty()) {
    if (void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
    return invalid_argument("cannot load ONNX Runtime: {}", printable(dlerror()));
  }
  for (const char* const name : {"libonnxruntime.so.1", "libonnxruntime.so"}) {
    path = name;
    if (void* library = dlopen(name, RTLD_NOW | RTLD_LOCAL)) return library;
  }
  return unimplemented(
      "ONNX Runtime is not installed; run pip install onnxruntime, or name a libonnxruntime.so with "
      "--onnx-library or {}",
      kLibraryVariable);
}

// The digits that follow these words in a message.
std::optional<std::string_view> number_after(std::string_view words, std::string_view message) {
  const std::size_t place = message.find(words);
  if (place == std::string_view::npos) return std::nullopt;
  message.remove_prefix(place + words.size());
  return message.substr(0, message.find_first_not_of("0123456789"));
}

// What a model has that is too new, if that is why the library refuses it. It says so at length.
std::optional<std::string> too_new_in(std::string_view message) {
  if (const auto newest = number_after("max supported IR version: ", message)) {
    return fmt::format("IR version {}, and the library reads up to {}",
                       number_after("Unsupported model IR version: ", message).value_or("?"), *newest);
  }
  if (const auto newest = number_after(" is till opset ", message)) {
    return fmt::format("opset {}, and the library knows up to {}",
                       number_after(". Opset ", message).value_or("?"), *newest);
  }
  return std::nullopt;
}

}  // namespace

Result<OnnxLibrary> OnnxLibrary::load(std::string named) {
  OIP_ASSIGN(void* const handle, open_library(named));
  const auto get_base = reinterpret_cast<const ort::ApiBase* (*)()>(dlsym(handle, "OrtGetApiBase"));
  if (get_base == nullptr) return invalid_argument("cannot load ONNX Runtime: {}", printable(dlerror()));
  OnnxLibrary library;
  library.path_ = std::move(named);
  library.version_ = get_base()->get_version_string();
  library.table_ = get_base()->get_api(ort::kApiVersion);
  if (library.table_ == nullptr)
    return invalid_argument("ONNX Runtime {} is too old; 1.{} or later is needed", library.version_,
                            ort::kApiVersion);
  // Errors come back as statuses, so they need no log.
  OIP_TRY(library.call(ort::kCreateEnv, ort::kLoggingLevelFatal, "oipcheck", &library.environment_));
  return library;
}

Status OnnxLibrary::status_of(ort::Status* status) const {
  if (status == nullptr) return {};
  const Owned<ort::Status> owner = own(status, ort::kReleaseStatus);
  const std::string_view message = find(ort::kGetErrorMessage)(status);
  if (const auto too_new = too_new_in(message)) {
    return invalid_argument(
        "ONNX Runtime {} is too old: the model has {}; upgrade onnxruntime ({}), or save the model in an "
        "older version",
        version_, *too_new, printable(path_));
  }
  const int code = find(ort::kGetErrorCode)(status);
  const std::string text = "ONNX Runtime: " + printable(replace_all(trim(message), "\n", " "));
  if (code == ort::kNotImplemented ||
      message.find("is not a registered function/op") != std::string_view::npos)
    return {Code::kUnavailable, text};
  return {code == ort::kInvalidArgument ? Code::kInvalidArgument : Code::kInternal, text};
}

}  // namespace oipcheck::backends
