#include "client/cli/terminal/plot.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>

namespace meshplan::cli {
namespace {

constexpr int kPlotColumns = 81;
constexpr int kPlotRows = 11;
constexpr int kLabelWidth = 10;

// An axis whose ends and ticks are round numbers.
struct Scale {
  double low = 0;
  double high = 1;
  int intervals = 1;

  double Share(double value) const { return (value - low) / (high - low); }
  double Tick(int index) const { return low + (high - low) * index / intervals; }
};

Scale RoundScale(double low, double high, int most_intervals) {
  // Differences far below the estimates' error should not fill the chart.
  const double span = std::max({high - low, 0.04 * std::abs(high), 1e-9});
  for (double decade = std::pow(10, std::floor(std::log10(span / most_intervals)));; decade *= 10) {
    for (const double step : {decade, 2 * decade, 5 * decade}) {
      const double start = std::floor(low / step) * step;
      const int intervals = static_cast<int>(std::ceil((low + span - start) / step));
      if (intervals <= most_intervals) return {start, start + intervals * step, intervals};
    }
  }
}

int CellOf(double share, int cells) { return static_cast<int>(std::lround(share * (cells - 1))); }

class Canvas {
 public:
  Canvas(Scale x, Scale y) : x_(x), y_(y), cells_(kPlotRows, std::vector<Cell>(kPlotColumns)) {}

  void Stroke(Point from, Point to, Style style) {
    const Point a = InCells(from);
    const Point b = InCells(to);
    const double dots = std::max(2 * std::abs(b.x - a.x), 4 * std::abs(b.y - a.y));
    const int steps = static_cast<int>(std::clamp(std::ceil(dots), 1.0, 4096.0));
    for (int i = 0; i <= steps; ++i) {
      const double along = static_cast<double>(i) / steps;
      Dot({std::lerp(a.x, b.x, along), std::lerp(a.y, b.y, along)}, style);
    }
  }

  void Label(Point at, const Line& label) {
    const Lines glyphs = label.Wrap(1);
    const int width = static_cast<int>(glyphs.size());
    const Point place = InCells(at);
    std::vector<Cell>& row = cells_[static_cast<int>(place.y)];
    const auto start = row.begin() + std::min(static_cast<int>(place.x), kPlotColumns - width);
    // Neighbours count too: "1" beside "2" would read as twelve.
    const auto before = start == row.begin() ? start : start - 1;
    const auto after = start + width == row.end() ? row.end() : start + width + 1;
    if (std::any_of(before, after, [](const Cell& cell) { return !cell.label.empty(); })) return;
    for (int i = 0; i < width; ++i) start[i].label = glyphs[i];
  }

  Line Row(int index) const {
    Line line;
    for (const Cell& cell : cells_[index]) {
      line += !cell.label.empty() ? cell.label : cell.dots == 0 ? Line(" ") : Braille(cell);
    }
    return line;
  }

 private:
  struct Cell {
    unsigned dots = 0;
    Style style = Style::kPlain;
    Line label;
  };

  static Line Braille(const Cell& cell) {
    const std::string utf8 = {'\xE2', static_cast<char>(0xA0 | cell.dots >> 6),
                              static_cast<char>(0x80 | (cell.dots & 0x3F))};
    return {utf8, cell.style};
  }

  // From the top left corner. The axes' ends lie in the middle of the outer cells.
  Point InCells(Point point) const {
    return {x_.Share(point.x) * (kPlotColumns - 1) + 0.5,
            (1 - y_.Share(point.y)) * (kPlotRows - 1) + 0.5};
  }

  void Dot(Point place, Style style) {
    if (!(place.x >= 0 && place.x < kPlotColumns && place.y >= 0 && place.y < kPlotRows)) return;
    constexpr unsigned kBits[4][2] = {{0x01, 0x08}, {0x02, 0x10}, {0x04, 0x20}, {0x40, 0x80}};
    Cell& cell = cells_[static_cast<int>(place.y)][static_cast<int>(place.x)];
    cell.dots |= kBits[static_cast<int>(4 * place.y) % 4][static_cast<int>(2 * place.x) % 2];
    cell.style = style;
  }

  Scale x_;
  Scale y_;
  std::vector<std::vector<Cell>> cells_;
};

// The value of the tick that falls on this cell, if one does.
std::optional<double> TickAt(const Scale& scale, int cell, int cells) {
  for (int i = 0; i <= scale.intervals; ++i) {
    if (CellOf(scale.Share(scale.Tick(i)), cells) == cell) return scale.Tick(i);
  }
  return std::nullopt;
}

Lines BottomAxis(const Scale& scale, const Plot::Axis& axis) {
  Line rule = PadLeft(Dim("└"), kLabelWidth + 2);
  Line labels;
  for (int column = 0; column < kPlotColumns; ++column) {
    const std::optional<double> tick = TickAt(scale, column, kPlotColumns);
    if (tick) {
      const Line label = Dim(axis.format(*tick));
      labels = PadRight(labels, rule.width() - label.width() / 2) + label;
    }
    rule += Dim(tick ? "┬" : "─");
  }
  return {rule, labels, PadLeft(Dim(axis.title), rule.width())};
}

}  // namespace

Lines Plot::Draw() const {
  if (marks_.empty()) return {};
  const auto scale_of = [&](double Point::*along, int most_intervals) {
    const auto [low, high] =
        std::ranges::minmax(marks_, {}, [&](const Marker& mark) { return mark.at.*along; });
    return RoundScale(low.at.*along, high.at.*along, most_intervals);
  };
  const Scale x = scale_of(&Point::x, 10);
  const Scale y = scale_of(&Point::y, 5);

  Canvas canvas(x, y);
  for (const auto& [points, style] : curves_) {
    for (size_t i = 1; i < points.size(); ++i) canvas.Stroke(points[i - 1], points[i], style);
  }
  for (const Marker& mark : marks_) canvas.Label(mark.at, mark.label);

  Lines lines = {Line("  ") + Dim(y_.title)};
  for (int row = 0; row < kPlotRows; ++row) {
    const std::optional<double> tick = TickAt(y, kPlotRows - 1 - row, kPlotRows);
    const Line margin = Dim(tick ? y_.format(*tick) + " ┤" : "│");
    lines.push_back(PadLeft(margin, kLabelWidth + 2) + canvas.Row(row));
  }
  Append(lines, BottomAxis(x, x_));
  return lines;
}

}  // namespace meshplan::cli
