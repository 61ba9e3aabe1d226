#include "report.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.h"

namespace starsink::bench {
namespace {

/// Figures in the order shown. The first three have columns of their own.
constexpr std::array kShown{"million_rows_per_s", "cpu_ns_per_row", "peak_mb",           "p50_ms", "p99_ms",
                            "round_trips",        "cpu_percent",    "wire_bytes_per_row"};
constexpr size_t kColumns = 3;

std::string rounded(double value) { return fmt::format("{:.{}f}", value, value >= 100 ? 0 : value >= 10 ? 1 : 2); }

struct Spread {
  [[nodiscard]] double at(double share) const { return percentile(values, share); }
  [[nodiscard]] double median() const { return (at(0.5) + at(0.5 + 1e-9)) / 2; }
  [[nodiscard]] std::string text() const {
    if (values.size() == 1) return rounded(median());
    return values.empty() ? "" : fmt::format("{} ({}-{})", rounded(median()), rounded(at(0)), rounded(at(1)));
  }
  [[nodiscard]] std::string json() const {
    return fmt::format(R"("runs":{},"median":{:.6g},"min":{:.6g},"max":{:.6g})", values.size(), median(), at(0), at(1));
  }

  std::vector<double> values;
};

/// Summarises a figure over the repetitions that have it. With `against`, it uses the ratio to that contender's.
Spread spread_of(const Contender& contender, const std::string& figure, const Contender* against = nullptr) {
  Spread spread;
  for (size_t index = 0; index < contender.runs.size(); ++index) {
    if (!contender.runs[index].contains(figure) || (against != nullptr && against->runs[index].empty())) continue;
    spread.values.push_back(contender.runs[index].at(figure) /
                            (against != nullptr ? against->runs[index].at(figure) : 1));
  }
  return spread;
}

Spread spread_of(const Case& measured, const Target& target) {
  const auto named = [&](const std::string& name) {
    return name.empty() ? nullptr : &*std::ranges::find(measured.contenders, name, &Contender::name);
  };
  return spread_of(*named(target.contender), target.figure, named(target.against));
}

const char* verdict(const Target& target, const Spread& spread) {
  if (spread.values.empty()) return "no result";
  const bool met = target.side == Target::kAtLeast ? spread.median() >= target.bound : spread.median() <= target.bound;
  return met ? "met" : "missed";
}

std::string markdown(std::vector<Words> rows) {
  if (rows.size() == 1) return "";
  rows.insert(rows.begin() + 1, Words(rows[0].size()));
  for (size_t column = 0; column < rows[0].size(); ++column) {
    size_t width = 0;
    for (const auto& row : rows) width = std::max(width, row[column].size());
    for (auto& row : rows) row[column].resize(width, &row == &rows[1] ? '-' : ' ');
  }
  std::string text;
  for (const auto& row : rows) text += "| " + join(row, " | ") + " |\n";
  return text;
}

Words figure_row(const Case& measured, const Contender& contender) {
  Words row{measured.name, contender.name};
  Words others;
  for (size_t index = 0; index < kShown.size(); ++index) {
    const std::string text = spread_of(contender, kShown[index]).text();
    if (index < kColumns) {
      row.push_back(text);
    } else if (!text.empty()) {
      others.push_back(fmt::format("{} {}", kShown[index], text));
    }
  }
  if (const auto failed = std::ranges::count(contender.runs, Figures()); failed > 0) {
    others.push_back(fmt::format("{} of {} runs failed", failed, contender.runs.size()));
  }
  row.push_back(join(others, ", "));
  return row;
}

}  // namespace

std::string as_tables(const std::vector<Case>& cases) {
  std::vector<Words> figures{{"Case", "Contender", "Million rows/s", "CPU ns a row", "Peak MB", "Other"}};
  std::vector<Words> targets{{"Case", "Figure", "Of", "Measured", "Target", "Result"}};
  for (const auto& measured : cases) {
    for (const auto& contender : measured.contenders) figures.push_back(figure_row(measured, contender));
    for (const auto& target : measured.targets) {
      const Spread spread = spread_of(measured, target);
      targets.push_back({measured.name, target.figure,
                         target.contender + (target.against.empty() ? "" : " / " + target.against), spread.text(),
                         fmt::format("at {} {:.3g}", target.side == Target::kAtLeast ? "least" : "most", target.bound),
                         verdict(target, spread)});
    }
  }
  return markdown(figures) + '\n' + markdown(targets);
}

std::string as_json(const std::vector<Case>& cases) {
  Words figures;
  Words targets;
  for (const auto& measured : cases) {
    const auto subject = [&](const std::string& contender, const std::string& figure) {
      return fmt::format(R"("case":"{}","contender":"{}","figure":"{}")", measured.name, contender, figure);
    };
    for (const auto& contender : measured.contenders) {
      for (const char* figure : kShown) {
        const Spread spread = spread_of(contender, figure);
        if (!spread.values.empty())
          figures.push_back(fmt::format("{{{},{}}}", subject(contender.name, figure), spread.json()));
      }
    }
    for (const auto& target : measured.targets) {
      const Spread spread = spread_of(measured, target);
      targets.push_back(fmt::format(R"({{{},"against":"{}",{},"at_{}":{:.6g},"result":"{}"}})",
                                    subject(target.contender, target.figure), target.against, spread.json(),
                                    target.side == Target::kAtLeast ? "least" : "most", target.bound,
                                    verdict(target, spread)));
    }
  }
  return fmt::format("{{\"figures\":[\n{}\n],\"targets\":[\n{}\n]}}\n", join(figures, ",\n"), join(targets, ",\n"));
}

std::string as_chart(const std::vector<Case>& cases) {
  constexpr double kLeft = 220;
  constexpr double kLongest = 440;
  constexpr std::array kCharted{"append", "defaults", "partitions", "tables", "exactly-once"};
  double top_rate = 0;
  for (const auto& measured : cases) {
    for (const auto& contender : measured.contenders)
      top_rate = std::max(top_rate, spread_of(contender, kShown[0]).at(1));
  }
  std::string marks;
  int y = 30;
  for (const auto& measured : cases) {
    if (std::ranges::find(kCharted, measured.name) == kCharted.end()) continue;
    y += 10;
    marks += fmt::format("<text x='10' y='{}' font-weight='bold'>{}</text>\n", y + 13, measured.name);
    for (const auto& contender : measured.contenders) {
      const Spread rate = spread_of(contender, kShown[0]);
      const auto x = [&](double value) { return kLeft + value / top_rate * kLongest; };
      const bool ours = contender.name != kOutside && contender.name != "floor";
      marks += fmt::format(
          "<text x='{0}' y='{1}' text-anchor='end'>{2}</text><path d='M{3} {4}H{5:.0f}' stroke='{6}' "
          "stroke-width='17'/>"
          "<path d='M{7:.0f} {4}H{8:.0f}' stroke='black'/><text x='{8:.0f}' dx='6' y='{1}'>{9}</text>\n",
          kLeft - 8, y + 13, contender.name, kLeft, y + 9, x(rate.median()), ours ? "#4c8fd6" : "#b8b8b8",
          x(rate.at(0)), x(rate.at(1)), rate.values.empty() ? "no result" : rounded(rate.median()));
      y += 21;
    }
  }
  return fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' width='720' height='{}' font-family='sans-serif' font-size='13'>\n"
      "<rect width='100%' height='100%' fill='white'/>\n"
      "<text x='10' y='20'>Million rows a second into a discarding server: median, and lowest to highest run</text>\n"
      "{}</svg>\n",
      y + 10, marks);
}

}  // namespace starsink::bench
