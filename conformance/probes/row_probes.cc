// That the rows of one request each get what they get alone, in a model whose rows are independent.
#include "conformance/probes/inputs.h"
#include "conformance/probes/probes.h"
#include "conformance/probes/relation.h"
#include "conformance/probes/request_maker.h"

namespace oipcheck::conformance {
namespace {

// A batch of any size is made of so many different rows, so that few need to be sent alone.
constexpr std::size_t kDistinctRows = 7;
constexpr std::int64_t kMaxRows = 1024;

// Adds the tensor's rows to the batch's tensor of that name. False if their other sizes differ.
bool stack(const Tensor& row, std::vector<Tensor>& batch) {
  Tensor* whole = find_named(batch, row.name);
  if (whole == nullptr) {
    batch.push_back(row);
    return !row.shape.empty();
  }
  if (row.shape.empty() || row.datatype != whole->datatype ||
      !std::ranges::equal(std::span(row.shape).subspan(1), std::span(whole->shape).subspan(1)))
    return false;
  whole->shape[0] += row.shape[0];
  whole->bytes += row.bytes;
  return true;
}

class RowTest {
 public:
  explicit RowTest(ProbeContext& probe) : probe_(probe), maker_(probe) {
    if (!maker_.has_rows()) probe.does_not_apply("the model's inputs share no variable first axis");
    for (std::size_t i = 0; i < kDistinctRows; ++i) {
      std::optional<Tried> row = maker_.try_accepted({.rows = 1});
      if (!row) probe.does_not_apply("the model takes no single row");
      rows_.push_back(std::move(row->request));
      alone_.push_back(std::move(row->answer));
    }
    find_outputs_with_rows();
  }

  // The configuration says that the rows are independent, and how many the model takes.
  void check_promise(std::int64_t max_rows) {
    std::int64_t most_checked = 1;
    for (const std::int64_t count :
         std::set<std::int64_t>{2, 3, 7, std::min(max_rows, kMaxRows) - 1, std::min(max_rows, kMaxRows)}) {
      if (count > 1 && count <= max_rows && check(count, /*must_be_taken=*/true)) most_checked = count;
    }
    if (most_checked < max_rows)
      probe_.add_caveat(fmt::format("model {} takes {} rows, but no batch of more than {} was checked",
                                    cite(probe_.model().name), max_rows, most_checked));
    if (max_rows < kMaxRows) check(max_rows + 1, /*must_be_taken=*/false);
  }

  // Only the outputs that are independent in two small batches must be so in larger ones.
  void check_evidence() {
    for (const std::int64_t count : {2, 3}) {
      const Answer together = try_model(probe_, batch_of(count));
      if (!together.is_usable()) probe_.does_not_apply("the model does not take several rows");
      for (const auto& [name, deviation] :
           compare_answers(stacked(alone_, count), {together}, Closeness::kRounding).deviations)
        names_.erase(name);
      // An output that is the same for these rows is no evidence.
      std::erase_if(names_, [&](const std::string& name) {
        const std::vector<Tensor> rows = rows_of(*find_named(together.outputs, name));
        return rows.empty() || std::ranges::count(rows, rows.front()) == std::ssize(rows);
      });
    }
    if (names_.empty()) probe_.does_not_apply("nothing shows that the model's rows are independent");
    for (const std::int64_t count : {7, 17, 33, 130}) {
      if (!check(count, /*must_be_taken=*/false)) break;
    }
  }

 private:
  // An output whose other sizes depend on the values is padded in a batch, in a way that only the model
  // knows.
  void find_outputs_with_rows() {
    for (const Tensor& output : alone_.front().outputs) {
      const auto has_its_shape = [&](const Answer& answer) {
        const Tensor* same = find_named(answer.outputs, output.name);
        return same != nullptr && same->shape == output.shape && same->datatype == output.datatype;
      };
      if (!output.shape.empty() && output.shape[0] == 1 && std::ranges::all_of(alone_, has_its_shape))
        names_.insert(output.name);
    }
    if (names_.empty()) probe_.does_not_apply("no output has one row of a steady size for each row of input");
  }

  // Which of the different rows lies at a position. The first ones come in order, and the rest with no
  // period.
  static std::size_t row_at(std::int64_t position) {
    const auto place = static_cast<std::size_t>(position);
    const std::size_t lap = place / kDistinctRows;
    return (place * (1 + lap % (kDistinctRows - 1)) + 2 * lap + lap * lap / 3) % kDistinctRows;
  }

  InferRequest batch_of(std::int64_t count) const {
    InferRequest batch = rows_.front();
    batch.inputs.clear();
    for (std::int64_t position = 0; position < count; ++position) {
      for (const Tensor& input : rows_[row_at(position)].inputs) stack(input, batch.inputs);
    }
    return batch;
  }

  // What the batch must get, given the answers to its rows.
  Answers stacked(const Answers& singles, std::int64_t count) const {
    Answer whole{"the batch", singles.front().reply};
    for (std::int64_t position = 0; position < count; ++position) {
      const Answer& single = singles[row_at(position)];
      if (!single.is_usable()) return {single};
      for (const Tensor& output : single.outputs) {
        if (names_.contains(output.name) && !stack(output, whole.outputs)) return {};
      }
    }
    return {std::move(whole)};
  }

  Answers ask_together(const InferRequest& batch, bool must_be_taken) {
    Answer answer = must_be_taken ? ask_model(probe_, batch) : try_model(probe_, batch);
    answer.owner = "the batch";
    std::erase_if(answer.outputs, [&](const Tensor& output) { return !names_.contains(output.name); });
    if (!must_be_taken && !answer.reply->succeeded()) answer.is_inconclusive = true;
    return {std::move(answer)};
  }

  // Returns false if the batch is too costly, or is refused where it may be.
  bool check(std::int64_t count, bool must_be_taken) {
    if (!maker_.is_affordable({.rows = count})) return false;
    const InferRequest batch = batch_of(count);
    if (is_large(batch.inputs)) must_be_taken = false;
    const Answers first_try = ask_together(batch, must_be_taken);
    if (first_try.front().is_inconclusive) return false;
    const auto ask_alone = [&](unsigned /*run*/) {
      Answers singles;
      for (const InferRequest& row : rows_) singles.push_back(ask_model(probe_, row));
      return stacked(singles, count);
    };
    const auto ask_batch = [&](unsigned run) {
      return run == 0 ? first_try : ask_together(batch, must_be_taken);
    };
    expect_relation(
        probe_, {.circumstance = fmt::format("{} rows in one request get other answers than alone", count),
                 .usual = ask_alone,
                 .varied = ask_batch,
                 .closeness = Closeness::kBatch,
                 .first = stacked(alone_, count)});
    return true;
  }

  ProbeContext& probe_;
  RequestMaker maker_;
  std::vector<InferRequest> rows_;
  Answers alone_;
  std::set<std::string> names_;  // Of the outputs that are compared.
};

void rows_together(ProbeContext& probe) {
  const ModelUnderTest& model = probe.model();
  if (model.echo) probe.does_not_apply("an echo's answers are each compared with its inputs");
  if (model.keeps_state() || model.is_decoupled()) probe.does_not_apply("the model answers no batch of rows");
  // Behind a cache, a model that samples looks steady, so there the configuration alone proves nothing.
  if (model.config && model.config->batched && !model.config->cached) {
    RowTest(probe).check_promise(model.config->max_rows);
  } else {
    RowTest(probe).check_evidence();
  }
}

}  // namespace

void add_row_probes(Probes& probes) {
  probes.push_back({.rule = "batch.rows",
                    .name = "up-to-the-largest",
                    .wires = transport::kEveryForm,
                    .script = rows_together,
                    .presupposes = {"infer.no-history"}});
}

}  // namespace oipcheck::conformance
