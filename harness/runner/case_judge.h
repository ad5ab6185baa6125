#pragma once

// Holds the replies of one case, on one form, against its expectations and the protocol's rules.

#include "conformance/checks/judgement.h"
#include "harness/runner/run_case.h"

namespace oipcheck::harness {

class CaseJudge {
 public:
  CaseJudge(Wire wire, const Target& target, Session& session, RunSettings settings, CaseResult& result)
      : wire_(wire), target_(target), session_(session), settings_(settings), result_(result) {}

  // Returns whether the step's expectations are met, as far as can be told. A late reply meets them too.
  bool judge_step(std::size_t index, const fixtures::Step& step, const conformance::StepRecord& record);

  // Judges the response to some rows of a data set. Returns whether it is worth sending more.
  bool judge_part(const fixtures::Exchange& whole, fixtures::RowRange rows,
                  const conformance::StepRecord& part);

 private:
  bool judge_data_set(Place place, const fixtures::Exchange& whole, const conformance::StepRecord& record);
  void judge_snapshot(const fixtures::Exchange& exchange, const transport::Reply& reply,
                      conformance::Findings& findings);
  conformance::Grading grading() const;
  // Returns the reference's reply of that turn, or its last if it gave fewer, or null.
  const transport::Reply* reference_reply(Place place, std::size_t turn) const;
  void add_proof(conformance::Finding& finding, const transport::Reply& reply,
                 const transport::Reply* from_reference) const;
  bool judge_cancellation(const fixtures::Exchange& exchange, const transport::Reply& reply);
  bool judge_stream(std::size_t index, const fixtures::Step& step, const transport::StreamReply& stream);
  void add_miscount(Place place, const fixtures::Exchange& exchange, std::size_t expected_count,
                    const transport::StreamReply& stream);
  void add_stream_finding(Place place, conformance::Finding finding, const transport::StreamReply& stream);
  bool judge_request(Place place, const fixtures::Exchange& exchange, const transport::StreamReply& stream);
  // The case lists each response, or else it says only what holds for any number of them.
  bool judge_listed(Place place, fixtures::Exchange exchange, const transport::StreamReply& stream);
  bool judge_unlisted(Place place, const fixtures::Exchange& exchange, const transport::StreamReply& stream);
  bool may_send(std::size_t response_count, const fixtures::Exchange& exchange);
  conformance::Findings judge_joined_text(const fixtures::Exchange& exchange,
                                          std::span<const transport::Reply> replies);
  bool judge(const fixtures::Exchange& exchange, const transport::Reply& reply,
             const transport::Reply* from_reference);
  conformance::Findings broken_rules(const fixtures::Exchange& exchange, const transport::Reply& reply);
  // A model that is not there refuses everything. That meets only an expectation which names the very error.
  std::optional<std::string> why_absent(const fixtures::Exchange& exchange, const transport::Reply& reply,
                                        bool unmet);
  static std::string describe_absence(const fixtures::Exchange& exchange, const transport::Reply& reply,
                                      const std::string& absence);
  // Skips the case if another server has refused what the protocol leaves optional.
  bool excuses_refusal(const fixtures::Exchange& exchange, const transport::Reply& reply);

  Wire wire_;
  const Target& target_;
  Session& session_;
  RunSettings settings_;
  CaseResult& result_;
  bool has_failed_a_part_ = false;
};

}  // namespace oipcheck::harness
