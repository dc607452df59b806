#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "client/cli/terminal/line.h"

namespace meshplan::cli {

struct Point {
  double x = 0;
  double y = 0;
};

// A chart in character cells, with curves in Braille dots. Its axes span all that is marked.
class Plot {
 public:
  struct Axis {
    std::string title;
    std::function<std::string(double)> format;
  };

  Plot(Axis x, Axis y) : x_(std::move(x)), y_(std::move(y)) {}

  // One glyph, on the spot.
  void Mark(Point at, Line glyph) { marks_.push_back({at, std::move(glyph), false}); }

  // A word, moved a little aside if an earlier one is in its way, and left out if that fails.
  void Label(Point at, Line word) { marks_.push_back({at, std::move(word), true}); }

  // An upright line with its name on top.
  void Rule(double x, Line name) { rule_ = {{x, 0}, std::move(name), true}; }

  // Straight strokes from each point to the next, cut off at the frame.
  void Curve(std::vector<Point> points, Style style) {
    curves_.push_back({std::move(points), style});
  }

  Lines Draw() const;

 private:
  struct Marker {
    Point at;
    Line label;
    bool is_word;
  };
  struct Stroke {
    std::vector<Point> points;
    Style style;
  };

  Axis x_;
  Axis y_;
  std::vector<Marker> marks_;
  std::vector<Stroke> curves_;
  std::optional<Marker> rule_;
};

}  // namespace meshplan::cli
