#include "backends/cudart/modules.h"

#include "backends/cudart/regions.h"
#include "backends/ptx/fat_binary.h"

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier)
namespace oipcheck::backends::cudart {
namespace {

// nvcc's code passes this to register a source file.
struct FatBinaryWrapper {
  std::int32_t magic;
  std::int32_t version;
  const char* fat_binary;
};

struct SourceFile {
  const char* fat_binary = nullptr;
  std::shared_ptr<const ptx::Module> module;                   // It is read when it is first needed.
  std::map<std::pair<int, std::string_view>, View> variables;  // Each GPU has its own copy.
};

struct Symbol {
  SourceFile* file = nullptr;
  std::string name;
  std::shared_ptr<const ptx::Kernel> code;
};

std::map<const void*, Symbol>& symbols() {
  static auto& by_host_address = *new std::map<const void*, Symbol>();
  return by_host_address;
}

void register_symbol(SourceFile* file, const void* host_address, const char* name) {
  const std::scoped_lock lock(runtime().mutex);
  symbols()[host_address] = {file, name};
}

Status read_module(SourceFile& file) {
  if (file.module) return {};
  OIP_ASSIGN(const std::size_t size, ptx::fat_binary_size({file.fat_binary, ptx::kFatBinaryHeaderBytes}));
  OIP_ASSIGN(std::string text, ptx::ptx_in({file.fat_binary, size}));
  OIP_ASSIGN(file.module, ptx::read_module(std::move(text)));
  return {};
}

Result<View> place_variable(SourceFile& file, std::string_view name) {
  OIP_TRY(read_module(file));
  const auto declared = file.module->variables.find(name);
  if (declared == file.module->variables.end()) return unimplemented("its declaration is not understood");
  const ptx::Variable& variable = declared->second;
  const std::pair key(this_thread().gpu, variable.name);
  if (!file.variables.contains(key)) {
    OIP_ASSIGN(const View view, runtime().gpus->memory.allocate(&runtime(), {MemoryType::kGpu, key.first},
                                                                variable.size_bytes));
    runtime().allocations[view.data] = {{.may_stay = true}, Allocation::Kind::kVariable, view};
    runtime().loans[view.data] = {view, "the variable " + readable_name(std::string(name).c_str())};
    std::fill_n(bytes_at(view.data), view.size, '\0');
    std::ranges::copy(variable.initial_bytes, bytes_at(view.data));
    file.variables[key] = view;
  }
  return file.variables[key];
}

Result<LoadedKernel> load_kernel(Symbol& symbol) {
  OIP_TRY(read_module(*symbol.file));
  if (!symbol.code) {
    OIP_ASSIGN(ptx::Kernel code, ptx::compile_kernel(*symbol.file->module, symbol.name));
    symbol.code = std::make_shared<const ptx::Kernel>(std::move(code));
  }
  LoadedKernel kernel{readable_name(symbol.name.c_str()), symbol.file->module, symbol.code};
  for (const auto& [name, slot] : symbol.code->variables) {
    OIP_ASSIGN(const View variable, place_variable(*symbol.file, name));
    kernel.variables[name] = reinterpret_cast<std::uintptr_t>(variable.data);
  }
  return kernel;
}

Error refuse(std::string_view kind, const Symbol& symbol, const Status& why) {
  const std::string cause = fmt::format("the {} {} cannot be simulated, since {}", kind,
                                        readable_name(symbol.name.c_str()), why.message());
  if (why.code() != Code::kNotFound) return runtime().refuse(cause);
  return runtime().refuse(
      cause,
      "build it for an architecture without '-real', such as CMAKE_CUDA_ARCHITECTURES=80, "
      "and without separable compilation");
}

}  // namespace

Error find_kernel(const void* function, LoadedKernel& kernel) {
  const auto symbol = symbols().find(function);
  if (symbol == symbols().end()) return Error::kInvalidDeviceFunction;
  Result<LoadedKernel> loaded = load_kernel(symbol->second);
  if (!loaded.ok()) return refuse("kernel", symbol->second, loaded.status());
  return give(&kernel, *std::move(loaded));
}

Error find_variable(const void* symbol, View& variable) {
  const auto found = symbols().find(symbol);
  if (found == symbols().end()) return Error::kInvalidSymbol;
  const Result<View> placed = place_variable(*found->second.file, found->second.name);
  if (!placed.ok()) return refuse("variable", found->second, placed.status());
  return give(&variable, *placed);
}

OIP_CUDA_API void* __cudaRegisterFatBinary(const FatBinaryWrapper* wrapper) {
  return new SourceFile{wrapper->fat_binary};
}

OIP_CUDA_API void __cudaRegisterFatBinaryEnd(void* /*file*/) {}
OIP_CUDA_API char __cudaInitModule(void* /*file*/) { return 1; }

OIP_CUDA_API void __cudaUnregisterFatBinary(void* file) {
  const std::unique_ptr<SourceFile> ending(static_cast<SourceFile*>(file));
  const std::scoped_lock lock(runtime().mutex);
  std::erase_if(symbols(), [&](const auto& entry) { return entry.second.file == file; });
}

// These two have more parameters, which say nothing that the PTX does not.
OIP_CUDA_API void __cudaRegisterFunction(void* file, const void* function, const char* /*device*/,
                                         const char* name) {
  register_symbol(static_cast<SourceFile*>(file), function, name);
}

OIP_CUDA_API void __cudaRegisterVar(void* file, const void* variable, const char* /*device*/,
                                    const char* name) {
  register_symbol(static_cast<SourceFile*>(file), variable, name);
}

OIP_CUDA_API Error cudaGetSymbolAddress(void** address, const void* symbol) {
  return api_call(__func__, [&] {
    View variable;
    const Error error = find_variable(symbol, variable);
    return error == Error::kSuccess ? give(address, variable.data) : error;
  });
}

}  // namespace oipcheck::backends::cudart
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)
