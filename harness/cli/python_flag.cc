#include "harness/cli/python_flag.h"

#include <unistd.h>

#include <filesystem>
#include <sstream>

#include "backends/runtimes/model_files.h"
#include "fixtures/format/files.h"

namespace oipcheck::harness {
namespace {

constexpr const char* kDefaultInterpreter = "python3";

bool names_models_or_fixtures(const std::string& word) {
  std::error_code error;
  const std::filesystem::path path(word);
  return std::filesystem::is_directory(path, error) || word.ends_with('/') || fixtures::is_yaml(path) ||
         path.extension() == ".pbtxt" || path.extension() == ".json" || !backends::backend_for(word).empty();
}

bool is_a_program(const std::filesystem::path& path) {
  std::error_code error;
  return std::filesystem::is_regular_file(path, error) && access(path.c_str(), X_OK) == 0;
}

bool can_be_started(const std::string& program) {
  if (program.find('/') != std::string::npos) return is_a_program(program);
  const char* const search_path = std::getenv("PATH");
  std::istringstream folders(search_path == nullptr ? "/bin:/usr/bin" : search_path);
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (is_a_program(std::filesystem::path(folder) / program)) return true;
  }
  return false;
}

}  // namespace

CLI::Option* add_python(CLI::App& command, backends::PythonOptions& python, std::vector<std::string>& paths) {
  // It is added after the paths' own option, so it runs after that has filled them.
  const auto take = [&python, &paths](const std::string& word) {
    python.interpreter = word;
    if (names_models_or_fixtures(word)) {
      paths.insert(paths.begin(), word);
      python.interpreter = kDefaultInterpreter;
    }
    // A misspelt folder must not pass for an interpreter, and leave the built-in fixtures to run.
    if (!can_be_started(python.interpreter))
      throw CLI::ValidationError("--python", cite(python.interpreter) + " is neither a program nor a folder");
  };
  return command
      .add_option_function<std::string>("--python", take,
                                        "Run the models' Python code, with this interpreter")
      ->type_name("[INTERPRETER]")
      ->expected(0, 1)
      ->default_str(kDefaultInterpreter);
}

}  // namespace oipcheck::harness
