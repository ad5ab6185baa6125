#include "conformance/probes/agreement.h"

#include <bit>

namespace oipcheck::conformance {

void expect_agreement(ProbeContext& probe, RuleId rule, ValidRequest reference, ValidRequest other,
                      std::string_view difference) {
  const std::array attempts{&reference, &other};
  const std::array first{probe.accept(reference), probe.accept(other)};
  NameSet names = output_names_of(first[0]);
  names.merge(output_names_of(first[1]));
  if (const auto& wanted = other.request.outputs; !wanted.empty())
    std::erase_if(names, [&](const std::string& name) { return find_named(wanted, name) == nullptr; });
  NameSet differing = names;
  std::erase_if(differing, [&](const std::string& name) { return !compare_named(first[0], first[1], name); });
  if (names.empty()) probe.does_not_apply("the model has no outputs");
  const bool some_agree = differing.size() < names.size();

  differing = outputs_that_repeat(std::move(differing), [&](unsigned turn) {
    // An order with no period, for models that take turns; and a new id, for caches.
    const unsigned side = std::popcount(turn + 2) % 2;
    attempts.at(side)->request.id = fmt::format("repeat-{}", turn);
    return Repeat{first.at(side), probe.accept(*attempts.at(side))};
  });
  if (differing.empty() && !some_agree) probe.skip("the model is not deterministic");
  probe.applied(rule);
  if (differing.empty()) return;
  Finding finding = *compare_named(first[0], first[1], *differing.begin());
  finding.message = fmt::format("{}: {}", difference, finding.message);
  probe.fail(rule, std::move(finding), first[1]);
}

}  // namespace oipcheck::conformance
