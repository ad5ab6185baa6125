#include "harness/explore/variation.h"

#include <gmock/gmock.h>

#include "backends/memory/simulated_device.h"
#include "fixtures/format/testing.h"
#include "harness/targets/embedded_target.h"

namespace oipcheck::harness {
namespace {

TEST(Reference, SetsAsideOnlyTheOutputThatItDoesNotRepeat) {
  const fixtures::Case original = fixtures::load_text(R"(
cases:
  - name: c
    infer:
      model: add_sub
      inputs: [&a {name: INPUT0, datatype: INT32, shape: [1, 1], data: [3]}, {<<: *a, name: INPUT1}]
)")
                                      .cases.at(0);
  char calls = 0;
  const auto add_noise = [&](Result<InferResponse>& response, const InferRequest& /*request*/,
                             Wire /*wire*/) { find_named(response->outputs, "OUTPUT1")->bytes[0] = ++calls; };
  const auto noisy = make_embedded_target(backends::make_simulated_device(), std::chrono::minutes(1),
                                          {.behaviours = {{.response = add_noise}}});
  const Reference reference{noisy.get()};

  Consultation first = *consult(reference, Wire::kDirect, original);
  fixtures::Case& answered = first.scenario;
  const Variation variation = *find_variation(reference, Wire::kDirect, original, first);
  EXPECT_FALSE(variation.wholly);
  EXPECT_EQ(variation.outputs, (OutputNames{{"add_sub", "OUTPUT1"}}));

  CaseResult result;
  EXPECT_TRUE(set_aside(variation, answered, result));
  const std::vector<fixtures::ExpectedTensor>& outputs = *answered.steps[0].exchanges[0].expect.outputs;
  EXPECT_EQ(outputs.at(0).tensor.bytes, std::string("\6\0\0\0", 4));
  EXPECT_TRUE(outputs.at(1).any_contents);
  EXPECT_FALSE(set_aside({.outputs = {{"add_sub", "OUTPUT0"}, {"add_sub", "OUTPUT1"}}}, answered, result));
}

}  // namespace
}  // namespace oipcheck::harness
