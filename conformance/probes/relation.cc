#include "conformance/probes/relation.h"

#include <bit>
#include <random>
#include <ranges>

#include "conformance/probes/repeatability.h"

namespace oipcheck::conformance {
namespace {

using namespace std::chrono_literals;
using Stopwatch = std::chrono::steady_clock;

// Twelve deviations in twelve runs, beside twelve usual runs with none, are just beyond this.
constexpr double kMaxChance = 1e-6;
// Four runs of each are beyond this. It only decides on how many forms a bug is reported.
constexpr double kMaxChanceOfAKnownBug = 0.02;
constexpr unsigned kMixUpsNeeded = 3;

// These bound the rounds while nothing deviates, and then the runs of both kinds while something does.
constexpr unsigned kLeastRounds = 6;
constexpr auto kTimeForRounds = 600ms;
constexpr unsigned kLeastRuns = 3 * kRepeats;
constexpr unsigned kMaxRuns = 600;
constexpr auto kTimeForProof = 3s;

// An output that has deviated in the varied runs, and never in the usual ones.
struct Suspect {
  Deviation shown;
  unsigned deviations = 0;
  unsigned mix_ups = 0;
};

class RelationTest {
 public:
  RelationTest(ProbeContext& probe, const Relation& relation)
      : probe_(probe),
        relation_(relation),
        rule_(relation.rule.value_or(probe.rule())),
        first_(relation.first.empty() ? relation.usual(0) : relation.first) {}

  void run() {
    for (unsigned round = 0; has_round(round) && !everything_varies(); ++round) {
      run_varied();
      settle_suspects();
    }
    if (const std::optional<Skip> why = why_no_pass()) {
      probe_.leave_open(*why);
    } else {
      probe_.applied(rule_);
    }
  }

 private:
  bool has_round(unsigned round) const {
    return round < relation_.rounds && (round < kLeastRounds || Stopwatch::now() < start_ + kTimeForRounds);
  }

  bool everything_varies() const {
    const auto is_steady = [&](const std::string& name) {
      return name != kWholeReply && !varying_.contains(name);
    };
    return !varying_.empty() && std::ranges::none_of(compared_, is_steady);
  }

  std::optional<Skip> why_no_pass() {
    if (compared_.empty()) {
      for (const Answer& answer : first_) probe_.skip_if_turned_away(*answer.reply);
      return Skip{"the requests got no answers that could be compared"};
    }
    const bool has_compared_an_output = std::ranges::any_of(compared_, [&](const std::string& name) {
      return name != kWholeReply && !is_added_by_a_probe(name) && !varying_.contains(name);
    });
    if (!has_compared_an_output && !varying_.empty()) return Skip{"the model is not deterministic"};
    if (!has_compared_an_output)
      return Skip{"the model has no output of the kind to compare", Skip::Cause::kInapplicable};
    if (positions_.size() < positions_to_compare_.size())
      return Skip{"the server turned some of the requests away each time"};
    return std::nullopt;
  }

  // Returns when no suspect is left.
  void settle_suspects() {
    const Stopwatch::time_point deadline = Stopwatch::now() + kTimeForProof;
    for (unsigned turn = 0; !suspects_.empty(); ++turn) {
      if (turn == kMaxRuns || (turn >= kLeastRuns && Stopwatch::now() > deadline))
        probe_.skip("an answer differed, but too seldom to tell a fault from noise");
      shift_the_rhythm();
      // This order has no period. Once the model has shown that it is steady, more deviations are what is
      // lacking.
      const bool is_usual_turn = std::popcount(turn + 1) % 2 == 1;
      if (is_usual_turn && (usual_runs_ < kRepeats || most_deviations() >= kMixUpsNeeded)) {
        run_usual();
        fail_if_proved();
      } else {
        run_varied();
      }
    }
  }

  // A server whose replicas take turns would otherwise give each request of a script the same one every time.
  void shift_the_rhythm() {
    if (probe_.model().works(probe_.wire()) && random_() % 2 == 0) probe_.send_unchecked(probe_.plain());
  }

  unsigned most_deviations() const {
    unsigned most = 0;
    for (const auto& [name, suspect] : suspects_) most = std::max(most, suspect.deviations);
    return most;
  }

  void run_usual() {
    const Comparison comparison =
        compare_answers(first_, relation_.usual(++usual_calls_), relation_.closeness);
    if (!comparison.compared.empty()) ++usual_runs_;
    set_aside(comparison);
  }

  void set_aside(const Comparison& of_a_repeat) {
    for (const auto& [name, deviation] : of_a_repeat.deviations) {
      varying_.insert(name);
      suspects_.erase(name);
    }
  }

  void run_varied() {
    const Answers answers = relation_.varied(varied_calls_++);
    if (relation_.closeness == Closeness::kLastBits) {
      // One form may reach several replicas and the other always the same, so here both must repeat
      // themselves.
      if (first_varied_.empty()) first_varied_ = answers;
      set_aside(compare_answers(first_varied_, answers, relation_.closeness));
    }
    Comparison comparison = compare_answers(first_, answers, relation_.closeness);
    if (!comparison.compared.empty()) ++varied_runs_;
    compared_.merge(comparison.compared);
    positions_.merge(comparison.positions);
    for (std::size_t i = 0; i < std::min(answers.size(), first_.size()); ++i) {
      if (first_[i].is_usable() && !first_[i].is_inconclusive) positions_to_compare_.insert(i);
    }
    for (auto& [name, deviation] : comparison.deviations) {
      if (varying_.contains(name)) continue;
      Suspect& suspect = suspects_[name];
      ++suspect.deviations;
      if (deviation.is_a_mix_up) ++suspect.mix_ups;
      if (suspect.deviations == 1 || (deviation.is_a_mix_up && suspect.mix_ups == 1))
        suspect.shown = std::move(deviation);
    }
  }

  void fail_if_proved() {
    RuleSet& broken = probe_.model().broken_relations;
    const double max_chance = broken.test(index_of(*rule_)) ? kMaxChanceOfAKnownBug : kMaxChance;
    // Wrong data is worse than an error, whose empty name comes first.
    for (auto& [name, suspect] : std::views::reverse(suspects_)) {
      const bool mixes_up = suspect.mix_ups >= kMixUpsNeeded && usual_runs_ >= kRepeats;
      if (!mixes_up && chance_of(suspect.deviations, varied_runs_, usual_runs_) > max_chance) continue;
      broken.set(index_of(*rule_));
      Finding& finding = suspect.shown.finding;
      std::string circumstance = relation_.circumstance;
      if (suspect.deviations < varied_runs_)
        circumstance += fmt::format(", in {} of {} tries", suspect.deviations, varied_runs_);
      finding.message = fmt::format("{}: {}", circumstance, finding.message);
      probe_.fail(rule_, std::move(finding), *suspect.shown.proof);
    }
  }

  ProbeContext& probe_;
  const Relation& relation_;
  const RuleId rule_;
  const Answers first_;
  Answers first_varied_;
  const Stopwatch::time_point start_ = Stopwatch::now();
  std::mt19937 random_;

  std::map<std::string, Suspect> suspects_;
  NameSet compared_;
  NameSet varying_;
  std::set<std::size_t> positions_;
  std::set<std::size_t> positions_to_compare_;
  unsigned usual_calls_ = 0;
  unsigned varied_calls_ = 0;
  // These count only the calls whose answers could be compared.
  unsigned usual_runs_ = 0;
  unsigned varied_runs_ = 0;
};

}  // namespace

void expect_relation(ProbeContext& probe, const Relation& relation) { RelationTest(probe, relation).run(); }

double chance_of(unsigned deviations, unsigned varied_runs, unsigned usual_runs) {
  double chance = 1;
  for (unsigned i = 0; i < deviations; ++i)
    chance *= static_cast<double>(varied_runs - i) / (varied_runs + usual_runs - i);
  return chance;
}

}  // namespace oipcheck::conformance
