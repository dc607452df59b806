#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "client/cli/terminal/line.h"

namespace meshplan::cli {

enum class Align : uint8_t { kRight, kLeft };

struct Column {
  std::string header;
  Align align = Align::kRight;
  bool spare = false;  // may be left out for want of room
};

struct Table {
  std::vector<Column> columns;
  std::vector<Lines> rows;  // a cell for each column; a column without any text is left out
};

// Indented, and fitted to the page: first by closing up the columns, then by leaving out spare ones
// from the right, and at last by wrapping the widest.
Lines Draw(const Table& table);

}  // namespace meshplan::cli
