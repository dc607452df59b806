#include "client/cli/terminal/table.h"

#include <algorithm>

namespace meshplan::cli {
namespace {

constexpr int kTableMargin = 1;
constexpr int kNarrowestWrap = 12;

struct TableShape {
  std::vector<int> widths;  // 0 leaves the column out
  std::vector<int> gaps;    // before each column

  int Excess() const {
    int total = kTableMargin;
    for (size_t i = 0; i < widths.size(); ++i) total += widths[i] > 0 ? gaps[i] + widths[i] : 0;
    return total - kPageWidth;
  }
};

TableShape FitToPage(const Table& table) {
  TableShape shape{.gaps = std::vector(table.columns.size(), 1)};
  for (size_t i = 0; i < table.columns.size(); ++i) {
    int width = 0;
    for (const Lines& row : table.rows) width = std::max(width, row[i].width());
    shape.widths.push_back(width > 0 ? std::max(width, Line(table.columns[i].header).width()) : 0);
  }
  for (size_t i = table.columns.size(); i-- > 0 && shape.Excess() > 0;) {
    if (table.columns[i].spare) shape.widths[i] = 0;
  }
  while (shape.Excess() > 0) {
    int& widest = *std::ranges::max_element(shape.widths);
    if (widest <= kNarrowestWrap) break;
    --widest;
  }
  // Room that is left goes between the columns, first on the right, where the figures are.
  const size_t first = std::ranges::find_if(shape.widths, [](int width) { return width > 0; }) -
                       shape.widths.begin();
  for (size_t i = shape.gaps.size(); i-- > first + 1 && shape.Excess() < 0;) ++shape.gaps[i];
  return shape;
}

Lines DrawRow(const Table& table, const TableShape& shape, const Lines& cells) {
  Lines lines;
  int start = kTableMargin;
  for (size_t i = 0; i < cells.size(); ++i) {
    const int width = shape.widths[i];
    if (width == 0) continue;
    start += shape.gaps[i];
    const Lines parts = cells[i].Wrap(width);
    lines.resize(std::max(lines.size(), parts.size()));
    for (size_t j = 0; j < parts.size(); ++j) {
      const bool right = table.columns[i].align == Align::kRight;
      lines[j] = PadRight(lines[j], start) + (right ? PadLeft(parts[j], width) : parts[j]);
    }
    start += width;
  }
  return lines;
}

}  // namespace

Lines Draw(const Table& table) {
  const TableShape shape = FitToPage(table);
  Lines headers;
  for (const Column& column : table.columns) headers.push_back(Dim(column.header));
  Lines lines;
  if (!std::ranges::all_of(headers, &Line::empty)) lines = DrawRow(table, shape, headers);
  for (const Lines& row : table.rows) Append(lines, DrawRow(table, shape, row));
  return lines;
}

}  // namespace meshplan::cli
