#include "harness/reports/error_pictures.h"

#include <cmath>

#include "backends/tensor/text.h"

namespace oipcheck::harness {
namespace {

// These are in the units of a picture's viewBox.
struct Box {
  double x = 0;
  double y = 0;
  double width = 0;
  double height = 0;
};

constexpr Box kPicture{0, 0, 480, 210};
constexpr Box kPlot{48, 18, 424, 168};

void set_number(Element element, const char* name, double value) {
  element.append_attribute(name) = fmt::format("{:.4g}", value).c_str();
}

Element add_picture(Element parent, const std::string& caption) {
  const Element figure = add(parent, "figure");
  Element svg = add(figure, "svg");
  svg.append_attribute("viewBox") = fmt::format("0 0 {} {}", kPicture.width, kPicture.height).c_str();
  svg.append_attribute("role") = "img";
  svg.append_attribute("aria-label") = caption.c_str();
  add(figure, "figcaption", caption);
  return svg;
}

Element add_box(Element svg, Box box, const char* style, const std::string& tooltip = "") {
  const Element rect = add(svg, "rect", "", style);
  for (const auto& [name, value] :
       {std::pair("x", box.x), {"y", box.y}, {"width", box.width}, {"height", box.height}})
    set_number(rect, name, value);
  if (!tooltip.empty()) add(rect, "title", tooltip);
  return rect;
}

void add_label(Element svg, double x, double y, const char* anchor, const std::string& text) {
  Element label = add(svg, "text", text);
  set_number(label, "x", x);
  set_number(label, "y", y);
  label.append_attribute("text-anchor") = anchor;
}

struct Bar {
  std::size_t count = 0;
  std::string label;
  std::string meaning;
  const char* style = "bar";
};

// Returns the bins from the first error to the last, with those that lie between.
std::vector<Bar> bars_of(const conformance::ErrorHistogram& histogram) {
  std::vector<Bar> bars{{histogram.front(), "0", "no error", "exact"}};
  std::size_t first = 1;
  std::size_t end = histogram.size() - 1;
  while (first < end && histogram[first] == 0) ++first;
  while (first < end && histogram[end - 1] == 0) --end;
  for (std::size_t bin = first; bin < end; ++bin) {
    const int decade = conformance::kLowestDecade + static_cast<int>(bin) - 1;
    std::string meaning = fmt::format("an error from 1e{} up to 1e{}", decade, decade + 1);
    if (decade == conformance::kLowestDecade) meaning = fmt::format("an error below 1e{}", decade + 1);
    if (decade == conformance::kHighestDecade) meaning = fmt::format("an error of 1e{} or more", decade);
    bars.push_back({histogram[bin], fmt::format("1e{}", decade), meaning});
  }
  if (histogram.back() > 0) bars.push_back({histogram.back(), "other", "no finite error", "incomparable"});
  return bars;
}

// The heights are logarithmic, so that one bad element among millions shows.
void add_histogram(Element parent, const conformance::TensorErrors& errors) {
  constexpr std::size_t kMaxLabels = 10;
  const Element svg = add_picture(parent,
                                  "Elements by the size of their error, from each power of ten to the next. "
                                  "The heights are logarithmic.");
  const std::vector<Bar> bars = bars_of(errors.histogram);
  const double tallest = std::log1p(static_cast<double>(std::ranges::max(errors.histogram)));
  const double step = std::min(64.0, kPicture.width / static_cast<double>(bars.size()));
  const double floor = kPlot.y + kPlot.height;
  for (std::size_t i = 0; i < bars.size(); ++i) {
    const Bar& bar = bars[i];
    const double left = step * static_cast<double>(i);
    const double height = std::max(1.0, kPlot.height * std::log1p(static_cast<double>(bar.count)) / tallest);
    add_box(svg, {left + 1, floor - height, step - 2, height}, bar.count == 0 ? "frame" : bar.style,
            fmt::format("{} with {}", count_of(bar.count, "element"), bar.meaning));
    if (i % (bars.size() / (kMaxLabels + 1) + 1) == 0)
      add_label(svg, left + step / 2, floor + 16, "middle", bar.label);
    if (bar.count > 0 && bars.size() <= kMaxLabels)
      add_label(svg, left + step / 2, floor - height - 4, "middle", std::to_string(bar.count));
  }
}

std::string span_text(std::size_t cell, std::size_t cell_size, std::size_t count) {
  const std::size_t last = std::min((cell + 1) * cell_size, count) - 1;
  return cell * cell_size == last ? std::to_string(last) : fmt::format("{} to {}", cell * cell_size, last);
}

// The scale is logarithmic, so that a middling error stands out from noise, whatever the largest is.
double depth_of(double error, double smallest, double largest) {
  constexpr double kPalest = 0.08;
  const double decades = std::max(std::log10(largest) - std::log10(smallest), 1.0);
  return 1 - (1 - kPalest) * (std::log10(largest) - std::log10(error)) / decades;
}

void add_map(Element parent, const conformance::TensorErrors& errors) {
  const conformance::ErrorMap& map = errors.map;
  const Element svg = add_picture(
      parent,
      fmt::format("Where the errors lie, with the last axis across and the others "
                  "down. {}",
                  errors.largest > 0 ? fmt::format("The deepest red is {:.3g}.", errors.largest) : ""));
  const std::size_t rows = errors.count / map.columns;
  const double unit_width = kPlot.width / static_cast<double>(map.columns);
  const double unit_height = kPlot.height / static_cast<double>(rows);
  add_box(svg, kPlot, "frame");
  double smallest = errors.largest;
  for (const double error : map.cells) {
    if (error > 0) smallest = std::min(smallest, error);
  }
  for (std::size_t i = 0; i < map.cells.size(); ++i) {
    const double error = map.cells[i];
    if (error == 0) continue;
    const std::size_t row = i / map.width() * map.rows_per_cell;
    const std::size_t column = i % map.width() * map.columns_per_cell;
    const Box box{
        kPlot.x + unit_width * static_cast<double>(column), kPlot.y + unit_height * static_cast<double>(row),
        std::max(2.0, unit_width * static_cast<double>(std::min(map.columns_per_cell, map.columns - column))),
        std::max(2.0, unit_height * static_cast<double>(std::min(map.rows_per_cell, rows - row)))};
    const bool is_finite = std::isfinite(error);
    const Element cell =
        add_box(svg, box, is_finite ? "bar" : "incomparable",
                fmt::format("row {}, column {}: {}", span_text(i / map.width(), map.rows_per_cell, rows),
                            span_text(i % map.width(), map.columns_per_cell, map.columns),
                            is_finite ? fmt::format("up to {:.3g}", error) : "no finite error"));
    if (is_finite) set_number(cell, "fill-opacity", depth_of(error, smallest, errors.largest));
  }
  const double floor = kPlot.y + kPlot.height;
  add_label(svg, kPlot.x, floor + 16, "start", "0");
  if (map.columns > 1)
    add_label(svg, kPlot.x + kPlot.width, floor + 16, "end", std::to_string(map.columns - 1));
  add_label(svg, kPlot.x - 4, kPlot.y + 10, "end", "0");
  if (rows > 1) add_label(svg, kPlot.x - 4, floor, "end", std::to_string(rows - 1));
}

}  // namespace

void add_error_pictures(Element parent, const conformance::TensorErrors& errors) {
  if (errors.count < 2 || errors.map.cells.empty()) return;
  const Element pictures = add(parent, "div", "", "pictures");
  if (errors.are_numbers) add_histogram(pictures, errors);
  add_map(pictures, errors);
}

}  // namespace oipcheck::harness
