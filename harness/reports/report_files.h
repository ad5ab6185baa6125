#pragma once

// The files that --json, --junit and --html name. None of them ever replaces an input or a YAML file, and
// none is ever seen half written.

#include <cstdint>
#include <filesystem>
#include <set>

#include "harness/reports/file_reports.h"

namespace oipcheck::harness {

class ReportFiles {
 public:
  using Render = std::string (*)(const RunResult&, const RerunFlags&);

  // `flag` is how messages name it.
  void add(std::string_view flag, const std::string& path, Render render);

  // Fails if a report would replace one of these files, a YAML file or another report. Such a report is
  // dropped.
  Status protect(const std::set<std::filesystem::path>& inputs);

  // How much is known of the files that the run reads.
  enum class Inputs : std::uint8_t { kUnknown, kPartlyKnown, kKnown };

  // Replaces each with the report of a run that has not finished, so that an earlier one cannot pass for this
  // run's. The less is known of the inputs, the more a file must look like a report to be replaced.
  Status invalidate(Inputs inputs) const;

  // Tries to write every report, and returns the first error.
  Status write(const RunResult& run, const RerunFlags& flags) const;

 private:
  struct File {
    std::string_view flag;
    std::string path;
    Render render;
  };

  std::vector<File> files_;
};

}  // namespace oipcheck::harness
