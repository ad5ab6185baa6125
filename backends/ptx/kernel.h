#pragma once

#include "backends/ptx/module.h"

namespace oipcheck::backends::ptx {

// A thread's parameters and local variables lie from this address on, where no process can have memory.
inline constexpr std::uint64_t kLocalBase = std::uint64_t{0x10ca1} << 44;

// The first slots have a fixed use. Each of the last four is the first of three, for x, y and z.
inline constexpr Slot kZeroSlot = 0;
inline constexpr Slot kSinkSlot = 1;  // A result that nobody wants goes here.
inline constexpr Slot kThreadSlot = 2;
inline constexpr Slot kBlockSizeSlot = 5;
inline constexpr Slot kBlockSlot = 8;
inline constexpr Slot kGridSizeSlot = 11;
inline constexpr Slot kFirstFreeSlot = 14;

// A Kernel is an entry function with all that it calls, ready to run. No function may call itself, so each
// has one set of slots and one place in local memory.
struct Kernel {
  struct Parameter {
    std::size_t offset = 0;  // It lies here in local memory.
    std::size_t size_bytes = 0;
  };

  std::vector<Instruction> code;
  std::vector<std::uint64_t> slots = std::vector<std::uint64_t>(kFirstFreeSlot);  // These have the constants.
  std::vector<Parameter> parameters;
  std::size_t local_bytes = 0;
  std::uint64_t max_threads = 0;
  std::map<std::string_view, Slot> variables;  // Each slot is to get the address of the module's variable.
  std::vector<std::string> unsupported;        // These describe the instructions that cannot run.
};

// An instruction that is not supported is no error until a thread reaches it. The module must outlive the
// result.
Result<Kernel> compile_kernel(const Module& module, std::string_view name);

}  // namespace oipcheck::backends::ptx
