#include "backends/runtimes/coreml.h"
#include "backends/runtimes/onnx_providers.h"
#include "backends/tensor/testing.h"

namespace oipcheck::backends {
namespace {

using testing::ElementsAre;
using testing::Pair;

const std::vector<std::string> kGpuBuild{"TensorrtExecutionProvider", "CUDAExecutionProvider",
                                         "CPUExecutionProvider"};

TEST(OnnxProviders, HaveTheSettingsThatOnnxRuntimeDocuments) {
  const auto chosen = [](const char* provider) {
    return *choose_providers(
        {.provider = provider, .device_id = 2, .engine_cache = "engines", .calibration_table = "/t"},
        kGpuBuild);
  };
  const auto settings = [&](const char* provider) { return chosen(provider).at(0).settings; };
  const auto device = Pair("device_id", "2");
  const auto caches = Pair("trt_engine_cache_enable", "1");
  const auto folder = Pair("trt_engine_cache_path", "engines");
  EXPECT_TRUE(chosen("cpu").empty());
  EXPECT_THAT(settings("gpu"), ElementsAre(device, Pair("use_tf32", "0")));
  EXPECT_THAT(settings("trt"), ElementsAre(device, caches, folder));
  EXPECT_THAT(settings("trt16"), ElementsAre(device, caches, folder, Pair("trt_fp16_enable", "1")));
  EXPECT_THAT(settings("trt8"),
              ElementsAre(device, caches, folder, Pair("trt_int8_calibration_table_name", "/t"),
                          Pair("trt_int8_enable", "1")));
  for (const char* provider : {"trt", "trt16", "trt8"}) {
    EXPECT_EQ(chosen(provider).at(1).name, "CUDAExecutionProvider");
    EXPECT_EQ(chosen(provider).at(1).settings, settings("gpu"));
  }
}

TEST(OnnxProviders, OneThatIsMissingIsAnError) {
  EXPECT_THAT(choose_providers({.provider = "trt16"}, std::span(kGpuBuild).subspan(1)),
              FailsWith("lacks the provider trt16 (TensorrtExecutionProvider); it has cpu, gpu ("));
}

TEST(CoreMl, ALongLoadIsNoticed) {
  EXPECT_EQ(describe_load_time(std::chrono::milliseconds(9500)), "was read in 9.500 s");
  EXPECT_THAT(describe_load_time(std::chrono::seconds(11)), testing::HasSubstr("11.000 s (slow"));
}

TEST(Reshape, KeepsVariableSizesInOrder) {
  EXPECT_EQ(*reshaped({2, 6, 5}, {kAnySize, 6, kAnySize}, {kAnySize, 2, 3, kAnySize}), (Shape{2, 2, 3, 5}));
  EXPECT_THAT(reshaped({2, 6}, {kAnySize, 6}, {kAnySize, 4}), FailsWith("cannot reshape [2,6] to [2,4]"));
}

}  // namespace
}  // namespace oipcheck::backends
