#include "backends/ptx/module.h"

#include <bit>

#include "backends/ptx/arithmetic.h"
#include "backends/tensor/text.h"

namespace oipcheck::backends::ptx {
namespace {

constexpr std::uint64_t kMaxVariableBytes = std::uint64_t{1} << 32;

std::size_t checked_size(std::uint64_t size, std::uint64_t times) {
  if (times > kMaxVariableBytes || size * times >= kMaxVariableBytes)
    throw NotUnderstood("a variable of 4 GiB or more");
  return size * times;
}

void read_initial_bytes(Tokens values, Variable& variable) {
  while (!values.done()) {
    if (values.accept("{") || values.accept("}") || values.accept(",")) continue;
    const std::uint64_t bits = read_literal(values, variable.type);
    variable.initial_bytes.append(reinterpret_cast<const char*>(&bits), variable.type.size_bytes());
  }
  if (variable.initial_bytes.size() > variable.size_bytes) throw NotUnderstood("too many initial values");
}

// A variable that cannot be read is left out, so that only the kernels that use it cannot run.
void add_variable(Tokens declaration, Module& module) {
  try {
    Variable variable = read_variable(declaration);
    if (declaration.accept("=")) read_initial_bytes(declaration, variable);
    if (variable.size_bytes > 0) module.variables[variable.name] = std::move(variable);
  } catch (const NotUnderstood&) {
    return;
  }
}

void add_function(Tokens& tokens, Module& module) {
  Function function;
  if (tokens.peek() == "(") function.results = tokens.enclosed("(", ")");
  const std::string_view name = tokens.next();
  if (tokens.peek() == "(") function.parameters = tokens.enclosed("(", ")");
  while (tokens.peek() != "{") {
    const std::string_view directive = tokens.next();
    if (directive == ";") return;
    if (directive == ".pragma") tokens.until(";");
    if (directive != ".maxntid") continue;
    function.max_threads = tokens.integer();
    while (tokens.accept(",")) function.max_threads *= tokens.integer();
  }
  function.body = tokens.enclosed("{", "}");
  module.functions[name] = function;
}

// Such a variable may be declared in a function too.
void find_shared_variables(Module& module) {
  for (Tokens tokens(module.tokens); !tokens.done();) {
    if (tokens.next() != ".shared") continue;
    while (tokens.peek().starts_with('.') || parse_number<int>(tokens.peek())) tokens.next();
    module.shared_variables.insert(tokens.peek());
  }
}

}  // namespace

Variable read_variable(Tokens& tokens) {
  Variable variable;
  std::size_t count = 1;
  std::optional<std::size_t> alignment;
  bool points = false;
  while (tokens.peek().starts_with('.')) {
    const std::string_view word = tokens.next().substr(1);
    if (word == "shared" && !points) throw NotUnderstood("shared memory");
    if (word == "attribute") throw NotUnderstood("a managed variable");
    if (word == "v2") count = 2;
    if (word == "v4") count = 4;
    points = points || word.starts_with("ptr");
    if (const std::optional<Type> type = parse_type(word)) variable.type = *type;
    if (!word.ends_with("align")) continue;
    // After .ptr, the alignment is that of the memory which is pointed to.
    const std::size_t stated = checked_size(1, tokens.integer());
    if (!points) alignment = stated;
  }
  variable.name = tokens.next();
  variable.size_bytes = count * variable.type.size_bytes();
  variable.alignment = std::max<std::size_t>(alignment.value_or(variable.size_bytes), 1);
  while (tokens.peek() == "[")
    variable.size_bytes = checked_size(variable.size_bytes, tokens.enclosed("[", "]").integer());
  return variable;
}

std::uint64_t read_literal(Tokens& tokens, Type type) {
  const bool is_negative = tokens.peek() == "-";
  const std::string_view word = tokens.peek(is_negative ? 1 : 0);
  const std::string prefix = to_lower(word.substr(0, 2));
  std::optional<double> value;
  if (prefix == "0f" || prefix == "0d") {
    const std::optional<std::uint64_t> bits = parse_number<std::uint64_t>(word.substr(2), 16);
    if (!bits) throw NotUnderstood("the number " + cite(word));
    // The bits stay as they are if they can, so that a NaN keeps its payload.
    if (!is_negative && (!type.is_float() || type.bits == (prefix == "0f" ? 32 : 64))) {
      tokens.next();
      return *bits;
    }
    value = std::bit_cast<double>(*bits);
    if (prefix == "0f") value = std::bit_cast<float>(static_cast<std::uint32_t>(*bits));
  } else if (type.is_float()) {
    value = parse_number<double>(word);
  }
  if (!value) return tokens.integer();
  if (!type.is_float()) throw NotUnderstood("a float in the place of an integer");
  tokens.accept("-");
  tokens.next();
  return float_bits(is_negative ? -*value : *value, type);
}

Result<std::unique_ptr<const Module>> read_module(std::string text) {
  auto module = std::make_unique<Module>(std::move(text));
  module->tokens = tokens_of(module->text);
  find_shared_variables(*module);
  try {
    for (Tokens tokens(module->tokens); !tokens.done();) {
      if (tokens.peek() == "{") {
        tokens.enclosed("{", "}");  // This is a section for a debugger.
        continue;
      }
      const std::string_view word = tokens.next();
      if (word.starts_with("sm_")) std::from_chars(word.begin() + 3, word.end(), module->architecture);
      if (word == ".entry" || word == ".func") add_function(tokens, *module);
      if (word == ".global" || word == ".const") add_variable(tokens.until(";"), *module);
    }
  } catch (const NotUnderstood& error) {
    return unimplemented("its PTX has {}", error.what());
  }
  return {std::move(module)};
}

}  // namespace oipcheck::backends::ptx
