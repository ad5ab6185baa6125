#pragma once

#include "backends/cudart/runtime.h"
#include "backends/ptx/kernel.h"

// The code that nvcc generates registers each source file's kernels and variables as a program is loaded.
// These functions find them again. Hold the runtime's mutex. What cannot be simulated is refused, with its
// cause.
namespace oipcheck::backends::cudart {

struct LoadedKernel {
  std::string name;
  std::shared_ptr<const ptx::Module> module;
  std::shared_ptr<const ptx::Kernel> code;
  std::map<std::string_view, std::uint64_t> variables;  // These are their addresses on the current GPU.
};

// `function` is the kernel's address on the host.
Error find_kernel(const void* function, LoadedKernel& kernel);

// Finds the current GPU's copy of a variable by its address on the host.
Error find_variable(const void* symbol, View& variable);

}  // namespace oipcheck::backends::cudart
