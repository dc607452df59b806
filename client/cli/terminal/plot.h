#pragma once

#include <functional>
#include <string>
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

  // Where labels overlap, the earlier one stays.
  void Mark(Point at, Line label) { marks_.push_back({at, std::move(label)}); }

  // Straight strokes from each point to the next, cut off at the frame.
  void Curve(std::vector<Point> points, Style style) {
    curves_.push_back({std::move(points), style});
  }

  Lines Draw() const;

 private:
  struct Marker {
    Point at;
    Line label;
  };
  struct Stroke {
    std::vector<Point> points;
    Style style;
  };

  Axis x_;
  Axis y_;
  std::vector<Marker> marks_;
  std::vector<Stroke> curves_;
};

}  // namespace meshplan::cli
