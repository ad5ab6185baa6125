#include "harness/reports/report_files.h"

#include <fstream>

#include "backends/codecs/json_reader.h"
#include "backends/system/descriptor.h"
#include "backends/system/whole_file.h"
#include "fixtures/format/files.h"

namespace oipcheck::harness {
namespace {

namespace fs = std::filesystem;

// A pipe or a device can be neither replaced nor taken back, so it gets only the final report.
bool is_a_stream(const std::string& path) {
  std::error_code error;
  return fs::is_other(path, error) || path.starts_with("/dev/std") || path.starts_with("/dev/fd/");
}

Status write_whole(const std::string& path, const std::string& text) {
  if (!is_a_stream(path)) {
    // A link stays, and the file behind it is replaced.
    std::error_code error;
    return replace_file(fs::is_symlink(path, error) ? fixtures::real_path(path).string() : path, text);
  }
  std::ofstream stream(path, std::ios::binary | std::ios::app);
  if (stream << text << std::flush) return {};
  return unavailable("cannot write {}: {}", path, last_system_error());
}

// All reports of one kind start alike.
bool starts_like(const std::string& path, std::string_view report) {
  constexpr std::size_t kLeadBytes = 20;
  std::string lead(kLeadBytes, '\0');
  std::ifstream(path, std::ios::binary).read(lead.data(), kLeadBytes);
  return report.starts_with(lead);
}

bool exists(const std::string& path) {
  std::error_code error;
  return fs::exists(path, error);
}

bool is_named_like_a_report(const fs::path& path) {
  const std::string extension = to_lower(path.extension().string());
  return extension == ".json" || extension == ".xml" || extension == ".html";
}

// Fixtures may be written in JSON, and so may the requests and replies that they read.
bool holds_a_fixture_or_a_message(const std::string& path) {
  constexpr std::array kKeys{"cases", "models", "stubs", "inputs", "outputs"};
  const Result<FileBytes> file = map_file(path, kMaxJsonBytes);
  if (!file.ok()) return false;
  const Result<JsonDocument> document = JsonDocument::parse(file->bytes);
  if (!document.ok() || document->root().find("summary") != nullptr) return false;
  return std::ranges::any_of(kKeys, [&](const char* key) { return document->root().find(key) != nullptr; });
}

}  // namespace

void ReportFiles::add(std::string_view flag, const std::string& path, Render render) {
  files_.push_back({flag, path, render});
}

Status ReportFiles::protect(const std::set<fs::path>& inputs) {
  Status status;
  std::set<fs::path> reports;
  std::erase_if(files_, [&](const File& file) {
    if (is_a_stream(file.path)) return false;
    const fs::path real = fixtures::real_path(file.path);
    std::string_view victim;
    if (!reports.insert(real).second) victim = "another report";
    if (holds_a_fixture_or_a_message(file.path)) victim = "a fixture or a message";
    if (inputs.contains(real)) victim = "an input of this run";
    if (fixtures::is_yaml(file.path) || fixtures::is_yaml(real)) victim = "a YAML file";
    if (victim.empty()) return false;
    status = invalid_argument("{} {} would replace {}; the flag takes the report's own name", file.flag,
                              printable(file.path), victim);
    return true;
  });
  return status;
}

Status ReportFiles::invalidate(Inputs inputs) const {
  const RunResult unfinished{.error = "the run did not start, or did not finish"};
  Status first_error;
  for (const File& file : files_) {
    const std::string text = file.render(unfinished, {});
    if (is_a_stream(file.path)) continue;
    const bool may_replace =
        inputs == Inputs::kKnown || starts_like(file.path, text) ||
        (inputs == Inputs::kPartlyKnown && (is_named_like_a_report(file.path) || !exists(file.path)));
    if (!may_replace) continue;
    const Status status = write_whole(file.path, text);
    if (first_error.ok()) first_error = status;
  }
  return first_error;
}

Status ReportFiles::write(const RunResult& run, const RerunFlags& flags) const {
  Status first_error;
  for (const File& file : files_) {
    const Status status = write_whole(file.path, file.render(run, flags));
    if (first_error.ok()) first_error = status;
  }
  return first_error;
}

}  // namespace oipcheck::harness
