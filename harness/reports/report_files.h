#pragma once

#include <filesystem>
#include <set>

#include "harness/reports/file_reports.h"

namespace oipcheck {

// The files that --json, --junit and --html name. None of them ever replaces an input or a YAML file, and
// none is ever seen half written.
class ReportFiles {
 public:
  using Render = std::string (*)(const RunResult&, const RerunFlags&);

  // `flag` is how messages name it.
  void add(std::string_view flag, const std::string& path, Render render);

  // Fails if a report would replace one of these files, a YAML file or another report. Such a report is
  // dropped.
  Status protect(const std::set<std::filesystem::path>& inputs);

  // Replaces each with the report of a run that has not finished, so that an earlier one cannot pass for this
  // run's. Until all inputs are known, `only_reports` spares a file that oipcheck has not written.
  Status invalidate(bool only_reports) const;

  // Tries all, and returns the first error.
  Status write(const RunResult& run, const RerunFlags& flags) const;

 private:
  struct File {
    std::string_view flag;
    std::string path;
    Render render;
  };

  std::vector<File> files_;
};

}  // namespace oipcheck
