#pragma once

// Runs one case on one wire form, and holds its replies against its expectations and the protocol's rules.

#include <map>

#include "harness/runner/results.h"
#include "harness/targets/target.h"

namespace oipcheck::harness {

// Where an exchange lies in its case.
struct Place {
  std::size_t step = 0;
  std::size_t exchange = 0;

  auto operator<=>(const Place&) const = default;

  fixtures::Exchange& in(fixtures::Case& scenario) const { return scenario.steps[step].exchanges[exchange]; }
  const fixtures::Exchange& in(const fixtures::Case& scenario) const {
    return scenario.steps[step].exchanges[exchange];
  }
};

// What each exchange of a case got, which is one reply or, on a stream, any number.
using RepliesByPlace = std::map<Place, std::vector<transport::Reply>>;

// It hears how far a data set has come, on the thread that runs the case.
using RowProgress = std::function<void(std::int64_t done, std::int64_t all)>;

struct RunSettings {
  bool strict = false;
  bool keep_outputs = false;
  bool keep_failures = false;
  bool expectations_only = false;  // The protocol's rules neither add a finding nor excuse one.
  // Nobody has asked for these very requests, so even `strict` demands nothing optional. A request on a
  // stream that lists no `responses` may get any number, and each must meet its `expect`.
  bool generated = false;
  // With more than this, a request that another server goes on turning away is a skip, unless that lasts.
  transport::Patience patience = transport::Patience::kIfTold;
  // If the expectations were made from a reference's replies, each finding quotes the one that it is about.
  const RepliesByPlace* reference_replies = nullptr;
  // No snapshot is read. The result's `outputs` are those of each request that has one.
  bool records_snapshots = false;
  const RowProgress* on_rows_done = nullptr;
};

inline constexpr std::string_view kMadeUpOutputs =
    "the mock has made the outputs up, since no model computes them";

// Fills in the findings, or the reason for a skip. An error means that the target is lost.
Status run_case(const fixtures::Case& scenario, Wire wire, Target& target, RunSettings settings,
                CaseResult& result);

// Gives a result the reason or the finding with which an opening stops its case. False if it does not.
bool stops(const OpenResult& opening, CaseResult& result);

// Why the step's replies say nothing about its requests, if the server has lacked something or turned one
// away.
std::optional<conformance::Skip> why_not_judged(const fixtures::Step& step,
                                                const conformance::StepRecord& record,
                                                transport::Patience patience);

// Returns the case with these steps, on that one form.
fixtures::Case with_steps(fixtures::Case scenario, Wire wire, std::vector<fixtures::Step> steps);

// How often in a row a server must refuse the plain request for that not to be chance.
inline constexpr int kTriesOfARefusal = 8;
// Ends the reason why there is no verdict on a server that asks for a longer pause than any retry allows.
inline constexpr std::string_view kForTooLong = ", and asks for a longer pause than --timeout allows";

}  // namespace oipcheck::harness
