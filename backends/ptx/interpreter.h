#pragma once

#include <functional>

#include "backends/ptx/kernel.h"

// The interpreter runs a kernel on the CPU, one thread after another, and checks every access.
namespace oipcheck::backends::ptx {

using Dimensions = std::array<std::uint32_t, 3>;

// A window is a range of addresses that the kernel may use, and the place where their bytes are.
struct Window {
  std::uint64_t address = 0;
  std::uint64_t size_bytes = 0;
  char* bytes = nullptr;
};

struct Access {
  std::uint64_t address = 0;
  std::size_t size_bytes = 0;
  bool writes = false;
};

struct Launch {
  Dimensions grid{1, 1, 1};
  Dimensions block{1, 1, 1};
  std::vector<std::string> arguments;                   // Each has the size of its parameter.
  std::map<std::string_view, std::uint64_t> variables;  // These are the addresses of the kernel's variables.
  // Returns a window that holds the whole access, or nothing if the access is not allowed.
  std::function<std::optional<Window>(const Access&)> open_window;
  // If this is set, it sees each load and store outside local memory. It does not see atomics.
  std::function<void(const Access&)> on_access;
  std::uint64_t max_instructions = 0;
};

// This says why a launch has ended early.
struct Stop {
  enum class Cause : std::uint8_t { kRefused, kOutsideLocalMemory, kMisaligned, kTrap, kUnsupported };

  Cause cause = Cause::kUnsupported;
  Access access;     // The first three causes have this.
  std::string what;  // The last one has this, which is a text such as "a barrier".
  Dimensions block{};
  Dimensions thread{};
};

std::optional<Stop> run_kernel(const Kernel& kernel, const Launch& launch);

}  // namespace oipcheck::backends::ptx
