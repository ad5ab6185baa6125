#include "backends/ptx/interpreter.h"

#include <algorithm>
#include <cstring>
#include <mutex>

#include "backends/ptx/arithmetic.h"

namespace oipcheck::backends::ptx {
namespace {

// A thread throws this to end the whole launch.
struct Stopped : std::exception {
  explicit Stopped(Stop why) : stop(std::move(why)) {}
  Stop stop;
};

bool holds(const Window& window, const Access& access) {
  const std::uint64_t offset = access.address - window.address;
  return offset < window.size_bytes && access.size_bytes <= window.size_bytes - offset;
}

std::uint8_t compare_integers(std::uint64_t left, std::uint64_t right, Type type) {
  left = extend(left, type);
  right = extend(right, type);
  if (left == right) return kEqual;
  if (type.is_signed())
    return static_cast<std::int64_t>(left) < static_cast<std::int64_t>(right) ? kLess : kGreater;
  return left < right ? kLess : kGreater;
}

std::uint64_t result_of(Op op, const Instruction& instruction, const Sources& sources) {
  if (instruction.type.is_float() && op != Op::kExch) return float_result(op, instruction, sources);
  return integer_result(op, instruction, sources);
}

// Visits all points of a box, from the last to the first, since a GPU promises no order.
template <typename Visit>
void for_each_point(const Dimensions& sizes, const Visit& visit) {
  for (std::uint32_t z = sizes[2]; z-- > 0;) {
    for (std::uint32_t y = sizes[1]; y-- > 0;) {
      for (std::uint32_t x = sizes[0]; x-- > 0;) visit(Dimensions{x, y, z});
    }
  }
}

class Interpreter {
 public:
  Interpreter(const Kernel& kernel, const Launch& launch)
      : kernel_(kernel),
        launch_(launch),
        slots_(kernel.slots),
        local_(kernel.local_bytes, '\0'),
        instructions_left_(launch.max_instructions) {
    for (std::size_t i = 0; i < kernel.parameters.size(); ++i)
      launch.arguments.at(i).copy(local_.data() + kernel.parameters[i].offset,
                                  kernel.parameters[i].size_bytes);
    for (const auto& [name, slot] : kernel.variables) slots_[slot] = launch.variables.at(name);
    set(kBlockSizeSlot, launch.block);
    set(kGridSizeSlot, launch.grid);
  }

  std::optional<Stop> run_grid() {
    try {
      for_each_point(launch_.grid, [this](const Dimensions& block) {
        set(kBlockSlot, block);
        for_each_point(launch_.block, [this](const Dimensions& thread) {
          set(kThreadSlot, thread);
          run_thread();
        });
      });
    } catch (Stopped& stopped) {
      std::copy_n(slots_.begin() + kBlockSlot, 3, stopped.stop.block.begin());
      std::copy_n(slots_.begin() + kThreadSlot, 3, stopped.stop.thread.begin());
      return std::move(stopped.stop);
    }
    return std::nullopt;
  }

 private:
  void set(Slot first, const Dimensions& values) { std::ranges::copy(values, slots_.begin() + first); }

  [[noreturn]] static void give_up(std::string what) { throw Stopped({.what = std::move(what)}); }

  void run_thread() {
    returns_.clear();
    for (std::size_t next = 0;;) {
      const Instruction& instruction = kernel_.code[next++];
      if (instructions_left_-- == 0)
        give_up(fmt::format("more than {} instructions to run", launch_.max_instructions));
      if ((slots_[instruction.guard] % 2 == 1) != instruction.guard_wants) continue;
      switch (instruction.op) {
        case Op::kBra:
          next = instruction.offset;
          break;
        case Op::kCall:
          remember_return(next, instruction.offset);
          next = instruction.offset;
          break;
        case Op::kRet:
          if (returns_.empty()) return;
          next = returns_.back().first;
          returns_.pop_back();
          break;
        case Op::kExit:
          return;
        case Op::kTrap:
          throw Stopped({Stop::Cause::kTrap});
        case Op::kUnsupported:
          give_up(kernel_.unsupported[instruction.offset]);
        default:
          execute(instruction);
      }
    }
  }

  void remember_return(std::size_t next, std::size_t callee) {
    if (std::ranges::count(returns_, callee, &Return::second) > 0) give_up("a function that calls itself");
    returns_.emplace_back(next, callee);
  }

  void execute(const Instruction& instruction) {
    const auto& from = instruction.from;
    const Sources sources{slots_[from[0]], slots_[from[1]], slots_[from[2]], slots_[from[3]]};
    std::uint64_t& result = slots_[instruction.to[0]];
    switch (instruction.op) {
      case Op::kMov:
        result = sources[0];
        break;
      case Op::kSelp:
        result = sources[2] % 2 == 1 ? sources[0] : sources[1];
        break;
      case Op::kPack:
        result = pack(instruction, sources);
        break;
      case Op::kUnpack:
        unpack(instruction, sources[0]);
        break;
      case Op::kSetp:
        set_predicates(instruction, sources);
        break;
      case Op::kSet:
        result = set_value(instruction, sources);
        break;
      case Op::kCvt:
        result = convert(instruction, sources);
        break;
      case Op::kLd:
        load(instruction);
        break;
      case Op::kSt:
        store(instruction, sources);
        break;
      case Op::kAtom:
        result = update(instruction, sources);
        break;
      case Op::kCopyLocal:
        std::memmove(locate({sources[1], instruction.offset, true}), locate({sources[0], instruction.offset}),
                     instruction.offset);
        break;
      default:
        result = result_of(instruction.op, instruction, sources);
    }
  }

  static Type element_of(const Instruction& instruction) {
    return {.bits = static_cast<std::uint8_t>(instruction.type.bits / instruction.count)};
  }

  static std::uint64_t pack(const Instruction& instruction, const Sources& sources) {
    const Type element = element_of(instruction);
    std::uint64_t whole = 0;
    for (unsigned i = 0; i < instruction.count; ++i)
      whole |= extend(sources[i], element) << (i * element.bits);
    return whole;
  }

  void unpack(const Instruction& instruction, std::uint64_t whole) {
    const Type element = element_of(instruction);
    for (unsigned i = 0; i < instruction.count; ++i) slots_[instruction.to[i]] = whole >> (i * element.bits);
  }

  static bool comparison_holds(const Instruction& instruction, std::uint64_t left, std::uint64_t right) {
    const std::uint8_t outcome = instruction.source.is_float()
                                     ? compare_floats(instruction, left, right)
                                     : compare_integers(left, right, instruction.source);
    return (outcome & instruction.comparison) != 0;
  }

  // Each lane for which the comparison holds becomes 1.0, or as an integer has all its bits set.
  static std::uint64_t set_value(const Instruction& instruction, const Sources& sources) {
    const Type type = instruction.type;
    const unsigned lanes = instruction.source.lanes;
    const unsigned bits = type.bits * type.lanes / lanes;
    const std::uint64_t yes = type.is_float() ? float_bits(1, type) : ~std::uint64_t{0} >> (64 - bits);
    std::uint64_t result = 0;
    for (unsigned lane = 0; lane < lanes; ++lane) {
      const unsigned shift = lane * instruction.source.bits;
      if (comparison_holds(instruction, sources[0] >> shift, sources[1] >> shift))
        result |= yes << (lane * bits);
    }
    return result;
  }

  // The second destination gets the opposite outcome.
  void set_predicates(const Instruction& instruction, const Sources& sources) {
    const std::uint64_t is_true = comparison_holds(instruction, sources[0], sources[1]) ? 1 : 0;
    for (const unsigned index : {0U, 1U}) {
      std::uint64_t value = is_true ^ index;
      if (instruction.inner != Op::kMov) value = integer_result(instruction.inner, {}, {value, sources[2]});
      slots_[instruction.to[index]] = value;
    }
  }

  char* locate(const Access& access) {
    if (const Window local{kLocalBase, local_.size(), local_.data()}; holds(local, access))
      return local.bytes + (access.address - kLocalBase);
    for (const Window& window : windows_) {
      if (holds(window, access)) return window.bytes + (access.address - window.address);
    }
    constexpr std::uint64_t kNear = std::uint64_t{1} << 40;
    if (access.address - (kLocalBase - kNear) < 2 * kNear)
      throw Stopped({Stop::Cause::kOutsideLocalMemory, access});
    const std::optional<Window> opened = launch_.open_window(access);
    if (!opened) throw Stopped({Stop::Cause::kRefused, access});
    windows_[windows_opened_++ % windows_.size()] = *opened;
    return opened->bytes + (access.address - opened->address);
  }

  // A vector must be aligned to its whole size.
  char* operand_of(const Instruction& instruction, bool writes) {
    const Access access{slots_[instruction.base] + instruction.offset,
                        instruction.type.size_bytes() * instruction.count, writes};
    if ((access.address & (access.size_bytes - 1)) != 0) throw Stopped({Stop::Cause::kMisaligned, access});
    char* const bytes = locate(access);
    if (launch_.on_access && instruction.op != Op::kAtom && access.address - kLocalBase >= local_.size())
      launch_.on_access(access);
    return bytes;
  }

  static std::uint64_t read(const char* bytes, Type type) {
    std::uint64_t value = 0;
    std::memcpy(&value, bytes, type.size_bytes());
    return extend(value, type);
  }

  void load(const Instruction& instruction) {
    const char* const bytes = operand_of(instruction, false);
    for (unsigned i = 0; i < instruction.count; ++i)
      slots_[instruction.to[i]] = read(bytes + i * instruction.type.size_bytes(), instruction.type);
  }

  void store(const Instruction& instruction, const Sources& values) {
    char* const bytes = operand_of(instruction, true);
    const unsigned size = instruction.type.size_bytes();
    for (unsigned i = 0; i < instruction.count; ++i) std::memcpy(bytes + i * size, &values[i], size);
  }

  // Returns the value from before. Another stream's kernel may be running on another thread.
  std::uint64_t update(const Instruction& instruction, const Sources& sources) {
    static std::mutex atomics;
    char* const bytes = operand_of(instruction, true);
    const std::scoped_lock lock(atomics);
    const std::uint64_t before = read(bytes, instruction.type);
    const std::uint64_t after = result_of(instruction.inner, instruction, {before, sources[0], sources[1]});
    std::memcpy(bytes, &after, instruction.type.size_bytes());
    return before;
  }

  // This is where a call goes on afterwards, and where the function that it has called starts.
  using Return = std::pair<std::size_t, std::size_t>;

  const Kernel& kernel_;
  const Launch& launch_;
  std::vector<std::uint64_t> slots_;
  std::string local_;
  std::vector<Return> returns_;
  std::array<Window, 8> windows_{};
  std::size_t windows_opened_ = 0;
  std::uint64_t instructions_left_;
};

}  // namespace

std::optional<Stop> run_kernel(const Kernel& kernel, const Launch& launch) {
  return Interpreter(kernel, launch).run_grid();
}

}  // namespace oipcheck::backends::ptx
