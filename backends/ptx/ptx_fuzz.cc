// Reads the input as a fat binary and as PTX, and runs each of its functions for a short while.
#include "backends/ptx/fat_binary.h"
#include "backends/ptx/interpreter.h"

namespace ptx = oipcheck::backends::ptx;

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string text(reinterpret_cast<const char*>(data), size);
  static_cast<void>(ptx::ptx_in(text));
  const auto module = ptx::read_module(text);
  if (!module.ok()) return 0;
  std::vector<char> memory(256);
  for (const auto& [name, function] : (*module)->functions) {
    const auto kernel = ptx::compile_kernel(**module, name);
    if (!kernel.ok()) continue;
    ptx::Launch launch{.block = {2, 1, 1}, .max_instructions = 1000};
    for (const ptx::Kernel::Parameter& parameter : kernel->parameters)
      launch.arguments.emplace_back(parameter.size_bytes, '\0');
    for (const auto& [variable, slot] : kernel->variables) launch.variables[variable] = 0;
    launch.open_window = [&](const ptx::Access& access) -> std::optional<ptx::Window> {
      if (access.address >= memory.size() || access.size_bytes > memory.size() - access.address)
        return std::nullopt;
      return ptx::Window{0, memory.size(), memory.data()};
    };
    ptx::run_kernel(*kernel, launch);
  }
  return 0;
}
