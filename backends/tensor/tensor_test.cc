#include "backends/tensor/element.h"
#include "backends/tensor/testing.h"

namespace oipcheck {
namespace {

using enum DataType;

// The bytes in hex, or the error.
std::string parsed(DataType datatype, std::string_view text) {
  std::string bytes;
  const Status status = parse_element(datatype, text, bytes);
  return status.ok() ? to_hex(bytes) : status.message();
}

std::string written(DataType datatype, std::string_view digits) {
  std::string text;
  append_element_text(datatype, hex(digits), text);
  return text;
}

TEST(Element, Fp32IsRoundedOnce) { EXPECT_EQ(parsed(kFp32, "7.038531e-26"), "fd 43 ae 15"); }

// 1 + 2^-11 lies halfway between the FP16 values 3c00 and 3c01, and 1 + 2^-8 between BF16 3f80 and 3f81.
// The long texts differ from those ties by less than a double can tell.
TEST(Element, HalfTypesAreRoundedOnce) {
  EXPECT_EQ(parsed(kFp16, "1.00048828125"), "00 3c");
  EXPECT_EQ(parsed(kFp16, "1.00048828125000000000000001"), "01 3c");
  EXPECT_EQ(parsed(kFp16, "-1.00048828125000000000000001"), "01 bc");
  EXPECT_EQ(parsed(kFp16, "1.00146484375"), "02 3c");
  EXPECT_EQ(parsed(kFp16, "1.00146484374999999999999999"), "01 3c");
  EXPECT_EQ(parsed(kBf16, "1.00390625"), "80 3f");
  EXPECT_EQ(parsed(kBf16, "1.00390625000000000000000001"), "81 3f");
}

TEST(Element, OverflowIsAnErrorAndUnderflowIsZero) {
  EXPECT_EQ(parsed(kFp16, "65519.99999999999999999"), "ff 7b");
  EXPECT_EQ(parsed(kFp16, "65520"), "65520 is out of range for FP16");
  EXPECT_EQ(parsed(kBf16, "3.4e38"), "3.4e38 is out of range for BF16");
  EXPECT_EQ(parsed(kFp32, "-1e39"), "-1e39 is out of range for FP32");
  EXPECT_EQ(parsed(kFp64, "1e309"), "1e309 is out of range for FP64");
  EXPECT_EQ(parsed(kFp16, "-1e-400"), "00 80");
  EXPECT_EQ(parsed(kFp16, "0"), "00 00");
  EXPECT_EQ(parsed(kFp32, "-1e-46"), "00 00 00 80");
}

TEST(Element, IntegersKeepToTheirRange) {
  EXPECT_EQ(parsed(kInt8, "128"), "128 is out of range for INT8 (-128 to 127)");
  EXPECT_EQ(parsed(kUint8, "-1"), "-1 is out of range for UINT8 (0 to 255)");
  EXPECT_EQ(parsed(kUint64, "18446744073709551616"),
            "18446744073709551616 is out of range for UINT64 (0 to 18446744073709551615)");
  EXPECT_EQ(parsed(kInt64, "9007199254740993.00"), "01 00 00 00 00 00 20 00");
  EXPECT_EQ(parsed(kUint8, "-0"), "00");
  EXPECT_EQ(parsed(kUint8, "1e2"), "64");
}

TEST(Element, JunkIsRefused) {
  EXPECT_EQ(parsed(kInt32, "1.5"), "'1.5' is not an integer");
  EXPECT_EQ(parsed(kInt32, ""), "'' is not an integer");
  EXPECT_EQ(parsed(kFp32, "1.5f"), "'1.5f' is not a number");
  EXPECT_EQ(parsed(kFp32, "nan(1)"), "'nan(1)' is not a number");
  EXPECT_EQ(parsed(kBool, "2"), "'2' is not true or false");
}

// The texts are Python's repr() of each value.
TEST(Element, FloatsAreWrittenAsTheirExactDouble) {
  EXPECT_EQ(written(kFp32, "cdcccc3d"), "0.10000000149011612");
  EXPECT_EQ(written(kFp16, "662e"), "0.0999755859375");
  EXPECT_EQ(written(kFp16, "0100"), "5.960464477539063e-08");
  EXPECT_EQ(written(kFp32, "00000080"), "-0.0");
  EXPECT_EQ(written(kFp64, "408cb5781daf1544"), "1e+20");
}

TEST(Shape, CountsElements) {
  EXPECT_EQ(*element_count({}), 1);
  EXPECT_EQ(*element_count({2, 3, 4}), 24);
  EXPECT_EQ(*element_count({2, 0, 4}), 0);
  EXPECT_EQ(coordinates_of(23, {2, 3, 4}), (Shape{1, 2, 3}));
}

TEST(Shape, RefusesWhatWouldOverflow) {
  constexpr std::int64_t kHuge = std::int64_t{1} << 32;
  EXPECT_THAT(element_count({kHuge, kHuge}), FailsWith("too large"));
  EXPECT_THAT(element_count({0, kHuge, kHuge}), FailsWith("too large"));
  EXPECT_THAT(min_byte_size(kFp64, {std::int64_t{1} << 61}), FailsWith("too large"));
  EXPECT_THAT(element_count({-2, -3}), FailsWith("negative"));
  EXPECT_THAT(element_count(Shape(65, 1)), FailsWith("the limit is 64"));
}

TEST(Layout, BytesMustBeFramedExactly) {
  EXPECT_THAT(check_layout(kBytes, {2}, hex("01000000 61 00000000")), IsOk());
  EXPECT_THAT(check_layout(kBytes, {1}, hex("01000000 61 00000000")), FailsWith("needs 1 element, got 2"));
  EXPECT_THAT(check_layout(kBytes, {1}, hex("ffffffff 61")), FailsWith("has length 4294967295"));
  EXPECT_THAT(check_layout(kBytes, {1}, hex("0100")), FailsWith("cut off"));
}

TEST(Text, PrintableEscapesWhatCouldMisleadATerminal) {
  EXPECT_EQ(printable("a\x1b[2J\n\xff日\xc2\x9b"), "a\\x1b[2J\\x0a\\xff日\\xc2\\x9b");
  EXPECT_EQ(printable(hex("e280ae efbfbf")), "\\xe2\\x80\\xae\\xef\\xbf\\xbf");
}

TEST(Text, HexComesInPairs) {
  EXPECT_EQ(*from_hex("0aFf\n 00"), std::string("\x0a\xff\0", 3));
  EXPECT_THAT(from_hex("0a f"), FailsWith("character 4"));
  EXPECT_THAT(from_hex("0x10"), FailsWith("'0x'"));
}

}  // namespace
}  // namespace oipcheck
