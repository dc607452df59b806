#include "client/cli/views/calibration_view.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "client/cli/terminal/figures.h"
#include "client/cli/terminal/table.h"

namespace meshplan::cli {
namespace {

std::string Spaced(const std::string& name) { return absl::StrReplaceAll(name, {{"_", " "}}); }

Lines Titled(absl::string_view title, absl::string_view remark, const Table& table) {
  if (table.rows.empty()) return {};
  Lines lines = Facts(title, {remark});
  Append(lines, Draw(table));
  return lines;
}

}  // namespace

Lines CalibrationView(const v1::CalibrateResponse& response) {
  Table files{{{"File", Align::kLeft}, {"Kind", Align::kLeft}, {"Used"}, {"Unusable"}}};
  Lines problems;
  for (const v1::FileReport& file : response.files()) {
    files.rows.push_back({file.name(), Spaced(file.kind()), absl::StrCat(file.used_lines()),
                          Line(absl::StrCat(file.unusable_lines()),
                               file.unusable_lines() > 0 ? Style::kYellow : Style::kPlain)});
    for (const std::string& problem : file.problems()) {
      Append(problems, Hang("  ", Dim(absl::StrCat(file.name(), ": ", problem))));
    }
  }
  Table errors{{{"Quantity", Align::kLeft}, {"Measurements"}, {"Before"}, {"After"}}};
  for (const v1::FitError& error : response.fit_errors()) {
    errors.rows.push_back({Spaced(error.quantity()), absl::StrCat(error.measurements()),
                           ShowPercent(error.before()), Bold(ShowPercent(error.after()))});
  }
  Table changes{{{"Constant", Align::kLeft}, {"Before"}, {"After"}}};
  for (const v1::ConstantChange& change : response.changes()) {
    changes.rows.push_back({change.name(), absl::StrFormat("%.4g", change.before()),
                            absl::StrFormat("%.4g", change.after())});
  }

  Lines page = Facts("Cluster", {Bold(response.cluster().name())});
  AppendSection(page, Titled("Read", "lines of each file", files));
  Append(page, problems);
  AppendSection(page, Titled("Error", "mean, on the measurements that were fitted", errors));
  AppendSection(page, Titled("Fitted", "the constants that moved", changes));
  return page;
}

}  // namespace meshplan::cli
