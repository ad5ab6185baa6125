// This is the flag --python, whose value may be left out though a path follows it.
#pragma once

#include <CLI/CLI.hpp>

#include "backends/python/python_file.h"

namespace oipcheck::harness {

// A word after the flag that is a folder, a fixture or a model goes to `paths`.
CLI::Option* add_python(CLI::App& command, backends::PythonOptions& python, std::vector<std::string>& paths);

}  // namespace oipcheck::harness
