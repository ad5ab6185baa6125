// The expected values are worked out by hand from NVIDIA's "Parallel Thread Execution ISA".
#include <lz4.h>

#include "backends/ptx/fat_binary.h"
#include "backends/ptx/interpreter.h"
#include "backends/tensor/testing.h"

namespace oipcheck::backends::ptx {
namespace {

constexpr std::uint64_t kResultAddress = 0x1000;

struct Outcome {
  std::uint64_t result = 0;
  std::optional<Stop> stop;
};

// Runs the body in one thread. It leaves its result in %r0, and %r9 points to eight bytes.
Outcome run_body(std::string_view body, std::string_view result_type = "b64") {
  const auto module =
      read_module(fmt::format(".func again() {{ call again; }} .entry k(.param .u64 out) {{ .reg .b64 "
                              "%r<10>; ld.param.u64 %r9, [out]; {}; st.{} [%r9], %r0; }}",
                              body, result_type));
  const Result<Kernel> kernel = compile_kernel(**module, "k");
  Outcome outcome;
  Launch launch{.arguments = {""}, .max_instructions = 100};
  store(kResultAddress, launch.arguments.front());
  launch.open_window = [&](const Access& access) -> std::optional<Window> {
    if (access.address < kResultAddress || access.address + access.size_bytes > kResultAddress + 8)
      return std::nullopt;
    return Window{kResultAddress, 8, reinterpret_cast<char*>(&outcome.result)};
  };
  outcome.stop = run_kernel(*kernel, launch);
  return outcome;
}

TEST(Ptx, InstructionsAtTheirEdges) {
  const std::vector<std::pair<const char*, std::uint32_t>> cases{
      {"mul.hi.s32 %r0, -2, 0x40000000", 0xffffffff},
      {"mul.hi.u32 %r0, -2, 0x40000000", 0x3fffffff},
      {"mul.wide.s16 %r0, -300, 200", 0xffff15a0},
      {"div.s64 %r1, 0x8000000000000000, -1; shr.u64 %r0, %r1, 32", 0x80000000},
      {"shr.s32 %r0, 0x80000000, 40", 0xffffffff},
      {"shl.b32 %r0, 1, 32", 0},
      {"shf.r.wrap.b32 %r0, 0x12345678, 0xab, 40", 0xab123456},
      {"bfe.s32 %r0, 0xf80, 4, 8", 0xfffffff8},
      {"bfe.u32 %r0, 0xf0000000, 28, 8", 0xf},
      {"bfi.b32 %r0, 0xab, 0x11111111, 8, 4", 0x11111b11},
      {"prmt.b32 %r0, 0x33221180, 0x77665544, 0x8740", 0xff774480},
      {"brev.b32 %r0, 6", 0x60000000},
      {"bfind.s32 %r0, -8", 2},
      {"bfind.shiftamt.u32 %r0, 0x100", 23},
      {"bfind.u32 %r0, 0", 0xffffffff},
      {"mov.b32 %r1, 0x3c00c000; mov.b32 %r2, 0; set.gt.f16x2.f16x2 %r0, %r1, %r2", 0x3c000000},
      {"mov.b32 %r1, 0x3c00c000; mov.b32 %r2, 0; set.lt.u32.f16x2 %r0, %r1, %r2", 0xffff},
      {"mov.b32 %r1, 0x3c00c000; mov.b32 %r2, 0x40004000; fma.rn.relu.f16x2 %r0, %r1, %r2, %r1", 0x42000000},
      {"clz.b32 %r0, 0x8000", 16},
      {"cvt.sat.u8.s32 %r0, -5", 0},
      {"cvt.rzi.s32.f32 %r0, 0f7F800000", 0x7fffffff},
      {"cvt.rzi.s32.f32 %r0, 0f7FC00000", 0},
      {"cvt.rni.s32.f32 %r0, 2.5", 2},
      {"cvt.rmi.s32.f32 %r0, -2.5", 0xfffffffd},
      {"cvt.rz.f32.u32 %r0, 0xffffffff", 0x4f7fffff},
      {"cvt.rn.bf16x2.f32 %r0, 1.0, -2.0", 0x3f80c000},
      {"add.rp.f32 %r0, 1.0, 0f00800000", 0x3f800001},
      {"add.rn.f32 %r0, 1.0, 0f00800000", 0x3f800000},
      {"add.ftz.f32 %r0, 0f80000001, 0f80000001", 0x80000000},
      {"mul.sat.f32 %r0, 3.0, 0.5", 0x3f800000},
      {"min.f32 %r0, 0f7FC00000, 2.0", 0x40000000},
      {"max.f32 %r0, 0f80000000, 0f00000000", 0},
      {"sub.f32 %r0, 0f7F800000, 0f7F800000", 0x7fffffff},
      {"copysign.f32 %r0, -1.0, 2.0", 0xc0000000},
      {"setp.ne.f32 %r1|%r2, 0f7FC00000, 1.0; selp.b32 %r0, 7, 9, %r2", 7},
      {"setp.lt.and.u32 %r1, 1, -1, 0; mov.b32 %r0, 3; @!%r1 mov.b32 %r0, 4", 4},
      {"mov.b32 {%r1, %r2}, 0x11223344; mov.b32 %r0, {%r2, %r1}", 0x33441122},
      {"st.u32 [%r9], 0x80; ld.s8 %r0, [%r9]", 0xffffff80},
      {"atom.cas.b32 %r1, [%r9], 0, 5; atom.cas.b32 %r1, [%r9], 0, 6; ld.u32 %r0, [%r9]", 5},
      {"mov.b32 %r0, 1; bra OVER; bar.sync 0; OVER: { .reg .b32 %r0; mov.b32 %r0, 2; }", 1},
  };
  for (const auto& [body, expected] : cases) {
    const Outcome outcome = run_body(body, "b32");
    EXPECT_FALSE(outcome.stop) << body << ": " << outcome.stop->what;
    EXPECT_EQ(outcome.result, expected) << body;
  }
}

TEST(Ptx, AWrongAccessStopsTheLaunch) {
  EXPECT_EQ(run_body("ld.u8 %r0, [%r9+8]").stop->cause, Stop::Cause::kRefused);
  EXPECT_EQ(run_body("st.u8 [%r9+-1], 0").stop->cause, Stop::Cause::kRefused);
  EXPECT_EQ(run_body("ld.v2.u16 {%r0, %r1}, [%r9+2]").stop->cause, Stop::Cause::kMisaligned);
  EXPECT_EQ(run_body(".local .b8 own[4]; st.local.u8 [own+4], 0").stop->cause,
            Stop::Cause::kOutsideLocalMemory);
}

TEST(Ptx, WhatCannotRunIsNamed) {
  EXPECT_EQ(run_body("bar.sync 0").stop->what, "a barrier");
  EXPECT_EQ(run_body("ld.shared.u32 %r0, [%r1]").stop->what, "shared memory");
  EXPECT_EQ(run_body(".shared .align 4 .b8 tile[4]; mov.u32 %r0, tile").stop->what, "shared memory");
  EXPECT_EQ(run_body("add.cc.u32 %r0, 1, 2").stop->what, "the instruction 'add.cc.u32'");
  EXPECT_EQ(run_body("mov.u32 %r0, %clock").stop->what, "a use of '%clock'");
  EXPECT_EQ(run_body("call again").stop->what, "a function that calls itself");
  EXPECT_EQ(run_body("LOOP: bra LOOP").stop->what, "more than 100 instructions to run");
}

// nvcc 13 packs with zstd, which the tests of the stand-in cover. This is how nvcc 12 does it.
TEST(Ptx, IsFoundInAFatBinaryThatLz4HasPacked) {
  const std::string text = std::string(100, ' ') + ".version 8.0";
  std::string packed(200, '\0');
  packed.resize(LZ4_compress_default(text.c_str(), packed.data(), static_cast<int>(text.size() + 1), 200));
  std::string file;
  for (const std::uint64_t word : {0x0010'0001'ba55'ed50UL, 64 + packed.size(), 0x40'0101'0001UL,
                                   packed.size(), packed.size(), 0UL, 0UL, 0x2011UL, 0UL, text.size() + 1})
    store(word, file);
  EXPECT_EQ(*ptx_in(file + packed), text);
  EXPECT_THAT(ptx_in(file), FailsWith("unknown layout"));
  file[16] = 2;
  EXPECT_THAT(ptx_in(file + packed), FailsWith("no PTX"));
}

}  // namespace
}  // namespace oipcheck::backends::ptx
