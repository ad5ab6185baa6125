#include "backends/ptx/kernel.h"

#include <algorithm>
#include <cctype>
#include <deque>
#include <ranges>
#include <set>

#include "backends/tensor/text.h"

namespace oipcheck::backends::ptx {
namespace {

// CUDA has the same limit.
constexpr std::size_t kMaxLocalBytes = std::size_t{512} << 10;
constexpr std::size_t kMaxScopes = 64;

std::optional<Slot> special_register(std::string_view name) {
  constexpr auto kFirstSlots =
      std::to_array<std::pair<std::string_view, Slot>>({{"%tid.", kThreadSlot},
                                                        {"%ntid.", kBlockSizeSlot},
                                                        {"%ctaid.", kBlockSlot},
                                                        {"%nctaid.", kGridSizeSlot}});
  const std::size_t axis = std::string_view("xyz").find(name.back());
  for (const auto& [prefix, first] : kFirstSlots) {
    if (name.substr(0, name.size() - 1) == prefix && axis < 3) return first + axis;
  }
  return std::nullopt;
}

class Compiler {
 public:
  explicit Compiler(const Module& module) : module_(module) {}

  Kernel compile(std::string_view name) {
    for (const auto& [parameter, place] : signature_of(name).parameters) kernel_.parameters.push_back(place);
    kernel_.max_threads = module_.functions.at(name).max_threads;
    for (; !waiting_.empty(); waiting_.pop_front()) compile_function(waiting_.front());
    for (const auto& [index, callee] : calls_) kernel_.code[index].offset = signatures_.at(callee).start;
    return std::move(kernel_);
  }

 private:
  using Place = Kernel::Parameter;
  using Places = std::vector<std::pair<std::string_view, Place>>;

  struct Signature {
    Places results;
    Places parameters;
    std::size_t start = 0;
  };

  // A scope is a pair of braces.
  struct Scope {
    std::map<std::string_view, Slot> slots;        // A local variable's slot holds its address.
    std::set<std::string_view> register_families;  // "%r<9>" declares the family "%r".
  };

  Slot new_slot(std::uint64_t value = 0) {
    kernel_.slots.push_back(value);
    return static_cast<Slot>(kernel_.slots.size() - 1);
  }

  Slot constant(std::uint64_t value) {
    if (!constants_.contains(value)) constants_[value] = new_slot(value);
    return constants_[value];
  }

  Slot address_of(Place place) { return constant(kLocalBase + place.offset); }

  Place reserve(const Variable& variable) {
    const std::size_t offset =
        (kernel_.local_bytes + variable.alignment - 1) / variable.alignment * variable.alignment;
    if (offset + variable.size_bytes > kMaxLocalBytes) throw NotUnderstood("over 512 KiB of local memory");
    kernel_.local_bytes = offset + variable.size_bytes;
    return {offset, variable.size_bytes};
  }

  Places reserve_all(Tokens declarations) {
    Places places;
    while (!declarations.done()) {
      if (declarations.peek() != ".param") throw NotUnderstood("a parameter in a register");
      const Variable variable = read_variable(declarations);
      places.emplace_back(variable.name, reserve(variable));
      declarations.accept(",");
    }
    return places;
  }

  const Signature& signature_of(std::string_view name) {
    const auto function = module_.functions.find(name);
    if (function == module_.functions.end()) throw NotUnderstood("a call of " + cite(name));
    if (!signatures_.contains(name)) {
      signatures_[name] = {reserve_all(function->second.results), reserve_all(function->second.parameters)};
      waiting_.push_back(name);
    }
    return signatures_[name];
  }

  void compile_function(std::string_view name) {
    Signature& signature = signatures_.at(name);
    signature.start = kernel_.code.size();
    scopes_.assign(1, {});
    for (const Places* places : {&signature.results, &signature.parameters}) {
      for (const auto& [variable, place] : *places) scopes_.back().slots[variable] = address_of(place);
    }
    for (Tokens body = module_.functions.at(name).body; !body.done();) read_statement(body);
    kernel_.code.push_back({Op::kRet});
    for (const auto& [index, label] : std::exchange(jumps_, {})) {
      if (!labels_.contains(label)) throw NotUnderstood("a jump to " + cite(label));
      kernel_.code[index].offset = labels_[label];
    }
    labels_.clear();
  }

  void read_statement(Tokens& body) {
    if (body.accept("{")) {
      if (scopes_.size() == kMaxScopes) throw NotUnderstood("braces that nest too deeply");
      scopes_.emplace_back();
    } else if (scopes_.size() > 1 && body.accept("}")) {
      scopes_.pop_back();
    } else if (body.peek(1) == ":") {
      const std::string_view label = body.next();
      if (!labels_.emplace(label, kernel_.code.size()).second)
        throw NotUnderstood("two labels " + cite(label));
      body.next();
    } else if (body.peek().starts_with('.')) {
      declare(body.until(";"));
    } else if (!body.accept(";")) {
      add_instruction(body.until(";"));
    }
  }

  void declare(Tokens tokens) {
    const std::string_view space = tokens.peek();
    if (space == ".local" || space == ".param") {
      const Variable variable = read_variable(tokens);
      scopes_.back().slots[variable.name] = address_of(reserve(variable));
    }
    if (space != ".reg" && !space.starts_with(".reg.")) return;
    while (tokens.peek().starts_with('.')) tokens.next();
    do {
      const std::string_view name = tokens.next();
      if (tokens.peek() == "<") {
        tokens.enclosed("<", ">");
        scopes_.back().register_families.insert(name);
      } else {
        scopes_.back().slots[name] = new_slot();
      }
    } while (tokens.accept(","));
  }

  Slot named(std::string_view name) {
    if (name == "_") return kSinkSlot;
    const std::string_view family = name.substr(0, name.find_last_not_of("0123456789") + 1);
    for (Scope& scope : std::views::reverse(scopes_)) {
      if (!scope.slots.contains(name) && scope.register_families.contains(family))
        scope.slots[name] = new_slot();
      if (scope.slots.contains(name)) return scope.slots[name];
    }
    if (const std::optional<Slot> special = special_register(name)) return *special;
    if (module_.shared_variables.contains(name)) throw NotUnderstood("shared memory");
    if (!module_.variables.contains(name)) throw NotUnderstood("a use of " + cite(name));
    if (!kernel_.variables.contains(name)) kernel_.variables[name] = new_slot();
    return kernel_.variables[name];
  }

  Slot read_source(Tokens& tokens, Type type) {
    const std::string_view word = tokens.peek();
    if (word == "-" || (!word.empty() && std::isdigit(static_cast<unsigned char>(word.front())) != 0))
      return constant(read_literal(tokens, type));
    return named(tokens.next());
  }

  // Reads one operand, or a vector of them in braces, and returns their number.
  std::uint8_t read_vector(Tokens& tokens, Type type, std::array<Slot, 4>& slots) {
    const bool has_braces = tokens.accept("{");
    std::uint8_t count = 0;
    do {
      if (count == slots.size()) throw NotUnderstood("a vector of more than four elements");
      slots[count++] = read_source(tokens, type);
    } while (has_braces && tokens.accept(","));
    if (has_braces) tokens.expect("}");
    return count;
  }

  void read_address(Tokens& tokens, Instruction& instruction) {
    tokens.expect("[");
    instruction.base = read_source(tokens, {});
    if (tokens.accept("+") || tokens.peek() == "-") instruction.offset = tokens.integer();
    tokens.expect("]");
  }

  void read_access(Tokens& tokens, Instruction& instruction) {
    if (tokens.peek() == "[") {
      instruction.to.fill(kSinkSlot);
    } else {
      read_vector(tokens, instruction.type, instruction.to);
      tokens.expect(",");
    }
    read_address(tokens, instruction);
    if (tokens.accept(",")) read_vector(tokens, instruction.type, instruction.from);
    if (instruction.inner == Op::kCas) {
      tokens.expect(",");
      instruction.from[1] = read_source(tokens, instruction.type);
    }
  }

  void read_move(Tokens& tokens, Instruction& instruction) {
    const std::uint8_t targets = read_vector(tokens, instruction.type, instruction.to);
    tokens.expect(",");
    const std::uint8_t sources = read_vector(tokens, instruction.type, instruction.from);
    instruction.count = std::max(targets, sources);
    if (targets > 1) instruction.op = Op::kUnpack;
    if (sources > 1) instruction.op = Op::kPack;
    if (instruction.count > 1 && instruction.type.bits < 8 * instruction.count)
      throw NotUnderstood("a vector of bits");
  }

  void read_computation(Tokens& tokens, Instruction& instruction) {
    instruction.to = {named(tokens.next()), kSinkSlot};
    if (instruction.op == Op::kSetp && tokens.accept("|")) instruction.to[1] = named(tokens.next());
    for (unsigned i = 0; i < source_count(instruction); ++i) {
      tokens.expect(",");
      instruction.from.at(i) = read_source(tokens, instruction.source);
    }
  }

  // The arguments are copied to the callee's parameters, and its results back.
  std::vector<Instruction> read_call(Tokens& tokens) {
    Tokens results;
    if (tokens.peek() == "(") results = tokens.enclosed("(", ")");
    tokens.accept(",");
    const std::string_view callee = tokens.next();
    Tokens arguments = tokens.accept(",") ? tokens.enclosed("(", ")") : Tokens();
    if (callee == "__assertfail") return {{Op::kTrap}};
    if (callee == "vprintf") return {};
    const Signature& signature = signature_of(callee);
    std::vector<Instruction> code;
    const auto copy = [&](Slot from, Slot to, Place place) {
      code.push_back({.op = Op::kCopyLocal, .from = {from, to}, .offset = place.size_bytes});
    };
    for (const auto& [name, place] : signature.parameters) {
      copy(named(arguments.next()), address_of(place), place);
      arguments.accept(",");
    }
    const std::size_t call_index = kernel_.code.size() + code.size();
    code.push_back({Op::kCall});
    for (const auto& [name, place] : signature.results) copy(address_of(place), named(results.next()), place);
    calls_.emplace_back(call_index, callee);
    return code;
  }

  std::vector<Instruction> read_instruction(Tokens& tokens) {
    const std::string_view name = tokens.next();
    // These only order or hasten accesses, and here one thread runs at a time.
    if (name.starts_with("membar") || name.starts_with("fence") || name.starts_with("prefetch") ||
        name.starts_with("griddepcontrol"))
      return {};
    if (name.starts_with("bar")) throw NotUnderstood("a barrier");
    if (name.find(".shared") != std::string_view::npos) throw NotUnderstood("shared memory");
    std::optional<Instruction> instruction = decode_opcode(name);
    if (!instruction) throw NotUnderstood("the instruction " + cite(name));
    switch (instruction->op) {
      case Op::kCall:
        return read_call(tokens);
      case Op::kRet:
      case Op::kExit:
      case Op::kTrap:
        break;
      case Op::kBra:
        jumps_.emplace_back(kernel_.code.size(), tokens.next());
        return {*instruction};
      case Op::kLd:
      case Op::kSt:
      case Op::kAtom:
        read_access(tokens, *instruction);
        break;
      case Op::kMov:
        read_move(tokens, *instruction);
        break;
      default:
        read_computation(tokens, *instruction);
    }
    if (!tokens.done()) throw NotUnderstood("an unusual form of the instruction " + cite(name));
    return {*instruction};
  }

  void add_instruction(Tokens tokens) {
    Slot guard = kZeroSlot;
    bool guard_wants = false;
    if (tokens.accept("@")) {
      guard_wants = !tokens.accept("!");
      guard = named(tokens.next());
    }
    std::vector<Instruction> code;
    try {
      code = read_instruction(tokens);
    } catch (const NotUnderstood& error) {
      code = {{.op = Op::kUnsupported, .offset = kernel_.unsupported.size()}};
      kernel_.unsupported.emplace_back(error.what());
    }
    for (Instruction& instruction : code) {
      instruction.guard = guard;
      instruction.guard_wants = guard_wants;
      kernel_.code.push_back(instruction);
    }
  }

  const Module& module_;
  Kernel kernel_;
  std::map<std::uint64_t, Slot> constants_;
  std::map<std::string_view, Signature> signatures_;
  std::deque<std::string_view> waiting_;  // These functions have yet to be compiled.
  std::vector<std::pair<std::size_t, std::string_view>> calls_;

  // These are about the function at hand.
  std::vector<Scope> scopes_;
  std::map<std::string_view, std::size_t> labels_;
  std::vector<std::pair<std::size_t, std::string_view>> jumps_;
};

}  // namespace

Result<Kernel> compile_kernel(const Module& module, std::string_view name) {
  if (!module.functions.contains(name)) return not_found("the library has no PTX for it");
  try {
    return Compiler(module).compile(name);
  } catch (const NotUnderstood& error) {
    return unimplemented("it has {}", error.what());
  }
}

}  // namespace oipcheck::backends::ptx
