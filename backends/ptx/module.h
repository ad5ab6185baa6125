#pragma once

#include <map>
#include <memory>
#include <set>

#include "backends/ptx/instruction.h"
#include "backends/ptx/tokens.h"
#include "backends/tensor/status.h"

namespace oipcheck::backends::ptx {

// A variable or a parameter, as it is declared.
struct Variable {
  std::string_view name;
  Type type;
  std::size_t size_bytes = 0;
  std::size_t alignment = 1;
  std::string initial_bytes;  // The bytes after these are zero.
};

// Reads a declaration from its state space on, as in ".local .align 4 .b8 depot[28]".
Variable read_variable(Tokens& tokens);

// Reads a literal as the bits of a value of the type.
std::uint64_t read_literal(Tokens& tokens, Type type);

struct Function {
  Tokens results;
  Tokens parameters;
  Tokens body;
  std::uint64_t max_threads = 1024;  // __launch_bounds__ may lower this limit on a block's threads.
};

// A Module is the PTX of one source file, cut into its functions and its variables in GPU memory. The
// functions are not read until a kernel needs them.
struct Module {
  std::string text;  // All other members point into this.
  std::vector<std::string_view> tokens;
  int architecture = 0;  // This is 80 for sm_80.
  std::map<std::string_view, Function> functions;
  std::map<std::string_view, Variable> variables;
  std::set<std::string_view> shared_variables;  // These are known only so that they can be refused as such.
};

Result<std::unique_ptr<const Module>> read_module(std::string text);

}  // namespace oipcheck::backends::ptx
