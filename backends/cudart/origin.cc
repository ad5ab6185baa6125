#include "backends/cudart/origin.h"

#include <cxxabi.h>
#include <dlfcn.h>
#include <elfutils/libdwfl.h>
#include <execinfo.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "backends/tensor/text.h"

namespace oipcheck::backends::cudart {
namespace {

constexpr std::size_t kMaxFunctionsNamed = 3;

Dl_info library_of(const void* address) {
  Dl_info library{};
  dladdr(address, &library);
  return library;
}

// The stack starts in the stand-in or in a sanitizer, and a fault may lie in the C library's memcpy.
bool is_plumbing(const Dl_info& library) {
  constexpr auto kSystemLibraries =
      std::to_array<std::string_view>({"libc.so", "libasan.so", "libtsan.so", "linux-vdso"});
  const std::string file = std::filesystem::path(library.dli_fname).filename();
  return library.dli_fbase == library_of(reinterpret_cast<void*>(&library_of)).dli_fbase ||
         std::ranges::any_of(kSystemLibraries, [&](std::string_view name) { return file.starts_with(name); });
}

// These come from the headers of CUDA and of C++, or from nvcc.
bool is_glue(std::string_view function) {
  constexpr auto kPrefixes = std::to_array<std::string_view>({"cuda", "__", "std::", "cub::", "thrust::"});
  return std::ranges::any_of(kPrefixes,
                             [&](std::string_view prefix) { return function.starts_with(prefix); });
}

// Only the library's own file is read. The usual search for debug files may go to the network.
int find_no_debug_file(Dwfl_Module* /*module*/, void** /*data*/, const char* /*name*/, Dwarf_Addr /*base*/,
                       const char* /*file*/, const char* /*link*/, GElf_Word /*checksum*/, char** /*found*/) {
  return -1;
}

// Returns the function that a frame lies in, with its line if that is known, or else nothing.
std::string function_at(Dwfl* symbols, const void* frame, std::string_view left_out) {
  // A frame's address is that of the instruction after its call.
  const Dwarf_Addr address = reinterpret_cast<Dwarf_Addr>(frame) - 1;
  Dwfl_Module* const module = dwfl_addrmodule(symbols, address);
  GElf_Off offset = 0;
  GElf_Sym symbol{};
  const char* const name = dwfl_module_addrinfo(module, address, &offset, &symbol, nullptr, nullptr, nullptr);
  if (name == nullptr || offset >= symbol.st_size) return "";
  std::string function = readable_name(name);
  if (is_glue(function) || function == left_out) return "";
  int line = 0;
  const char* const file =
      dwfl_lineinfo(dwfl_module_getsrc(module, address), nullptr, &line, nullptr, nullptr, nullptr);
  if (file != nullptr)
    function += fmt::format(" ({}:{})", std::filesystem::path(file).filename().string(), line);
  return function;
}

}  // namespace

std::string readable_name(const char* symbol) {
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      std::string_view(symbol).starts_with("_Z") ? abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr)
                                                 : nullptr,
      std::free);
  std::string name;
  int depth = 0;
  for (const char letter : replace_all(demangled ? demangled.get() : symbol, "(anonymous namespace)::", "")) {
    if (letter == '<' || letter == '(') ++depth;
    if (depth == 0) name += letter;
    if (letter == '>' || letter == ')') --depth;
  }
  // What is left may have a result's type in front, and words such as "const" behind.
  name = replace_all(name, " const", "");
  name = name.substr(0, name.find(" [clone"));
  return printable(name.substr(name.rfind(' ') + 1));
}

Origin::Origin(std::string_view call) : call_(call) {
  backtrace(frames_.data(), static_cast<int>(frames_.size()));
}

const void* Origin::caller() const {
  const auto* const frame = std::ranges::find_if(frames_, [](const void* address) {
    const Dl_info library = library_of(address);
    return library.dli_fname != nullptr && !is_plumbing(library);
  });
  return frame == frames_.end() ? nullptr : *frame;
}

// A mistake in a loop has the same origin each time, so the texts are kept.
std::string Origin::describe(std::string_view left_out) const {
  static std::mutex mutex;
  static auto& known =
      *new std::map<std::tuple<std::string_view, decltype(frames_), std::string>, std::string>();
  const std::scoped_lock lock(mutex);
  std::string& text = known[{call_, frames_, std::string(left_out)}];
  if (text.empty()) text = look_up(left_out);
  return text;
}

std::string Origin::look_up(std::string_view left_out) const {
  static const Dwfl_Callbacks kCallbacks{.find_elf = dwfl_linux_proc_find_elf,
                                         .find_debuginfo = find_no_debug_file};
  const std::unique_ptr<Dwfl, decltype(&dwfl_end)> symbols(dwfl_begin(&kCallbacks), dwfl_end);
  dwfl_linux_proc_report(symbols.get(), getpid());
  dwfl_report_end(symbols.get(), nullptr, nullptr);
  const void* const library = library_of(caller()).dli_fbase;
  std::vector<std::string> functions;
  for (const void* frame : frames_) {
    if (library == nullptr || library_of(frame).dli_fbase != library ||
        functions.size() == kMaxFunctionsNamed)
      continue;
    if (std::string function = function_at(symbols.get(), frame, left_out); !function.empty())
      functions.push_back(std::move(function));
  }
  if (functions.empty()) return std::string(call_);
  return fmt::format("{} in {}", call_, join(functions, ", called by "));
}

}  // namespace oipcheck::backends::cudart
