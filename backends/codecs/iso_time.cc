#include "backends/codecs/iso_time.h"

#include <algorithm>
#include <chrono>
#include <optional>

#include "backends/tensor/text.h"

namespace oipcheck {
namespace {

namespace chrono = std::chrono;

constexpr std::string_view kDigits = "0123456789";

struct Time {
  int hour = 0;
  int minute = 0;
  int second = 0;
  std::string fraction;  // These digits have no zeros at the end.

  std::string text(bool always_seconds) const {
    std::string text = fmt::format("{:02}:{:02}", hour, minute);
    if (always_seconds || second != 0 || !fraction.empty()) text += fmt::format(":{:02}", second);
    return fraction.empty() ? text : fmt::format("{}.{:0<6}", text, fraction);
  }
};

// Each take function removes what it reads from the front of `text`. This one reads one of some letters.
bool take(std::string_view& text, std::string_view any_of) {
  const bool found = !text.empty() && any_of.find(text.front()) != std::string_view::npos;
  if (found) text.remove_prefix(1);
  return found;
}

// Returns -1 unless so many digits follow.
int take_number(std::string_view& text, std::size_t digits) {
  if (std::min(text.find_first_not_of(kDigits), text.size()) < digits) return -1;
  const int number = *parse_number<int>(text.substr(0, digits));
  text.remove_prefix(digits);
  return number;
}

std::optional<chrono::year_month_day> take_week_date(std::string_view& text, chrono::year year, bool dashes) {
  const int week = take_number(text, 2);
  const bool has_day = dashes ? take(text, "-") : text.find_first_of(kDigits) == 0;
  const int day = has_day ? take_number(text, 1) : 1;
  // A week belongs to the year of its Thursday.
  const chrono::sys_days thursday =
      chrono::sys_days(year / chrono::January / chrono::Thursday[1]) + chrono::weeks(week - 1);
  if (day < 1 || day > 7 || chrono::year_month_day(thursday).year() != year) return std::nullopt;
  return thursday + chrono::days(day - 4);
}

std::optional<chrono::year_month_day> take_date(std::string_view& text) {
  const chrono::year year(take_number(text, 4));
  const bool dashes = take(text, "-");
  if (take(text, "W")) return take_week_date(text, year, dashes);
  const int month = take_number(text, 2);
  const int day = take(text, "-") == dashes ? take_number(text, 2) : -1;
  return year / month / day;
}

std::optional<Time> take_time(std::string_view& text) {
  Time time{take_number(text, 2)};
  const bool colons = text.starts_with(':');
  const auto more = [&] { return colons ? take(text, ":") : text.find_first_of(kDigits) == 0; };
  if (more()) time.minute = take_number(text, 2);
  const bool has_seconds = more();
  if (has_seconds) time.second = take_number(text, 2);
  if (has_seconds && take(text, ".,")) {
    time.fraction = text.substr(0, text.find_first_not_of(kDigits));
    if (time.fraction.empty()) return std::nullopt;
    text.remove_prefix(time.fraction.size());
    time.fraction.resize(time.fraction.find_last_not_of('0') + 1);
  }
  if (std::min({time.hour, time.minute, time.second}) < 0 || time.hour > 23 ||
      std::max(time.minute, time.second) > 59)
    return std::nullopt;
  return time;
}

}  // namespace

Result<std::string> normalize_iso_time(std::string_view text) {
  std::string_view rest = text;
  const auto date = take_date(rest);
  const std::optional<Time> time = take(rest, "Tt _") ? take_time(rest) : Time();
  const bool has_time = text.find_first_of("Tt _") != std::string_view::npos;
  const bool west = rest.starts_with('-');
  const bool utc = has_time && take(rest, "Z");
  const bool shifted = has_time && !utc && take(rest, "+-");
  const std::optional<Time> offset = shifted ? take_time(rest) : Time();
  if (!date || !date->ok() || date->year() < chrono::year(1) || date->year() > chrono::year(9999) || !time ||
      !offset || !rest.empty())
    return invalid_argument("{} is not an ISO 8601 date and time", cite(text));
  if (std::max(time->fraction.size(), offset->fraction.size()) > 6)
    return invalid_argument("{} is finer than a microsecond, which Python would drop", cite(text));
  std::string zone;
  if (utc || shifted) {
    const std::string shift = offset->text(false);
    zone = (west && shift != "00:00" ? "-" : "+") + shift;
  }
  return fmt::format("{:04}-{:02}-{:02}T{}{}", int{date->year()}, unsigned{date->month()},
                     unsigned{date->day()}, time->text(true), zone);
}

}  // namespace oipcheck
