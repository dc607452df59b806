#include <limits>

#include "client/cli/commands/commands.h"
#include "client/cli/commands/common_flags.h"
#include "client/cli/flags/fields.h"
#include "client/cli/flags/values.h"
#include "client/cli/terminal/console.h"
#include "client/web/page.h"
#include "core/base/status.h"

namespace meshplan::cli {
namespace {

constexpr Flag kUiFlags[] = {
    {"--port", "N", "", "On 127.0.0.1. Default: any free one."},
};

Outcome RunUi(Session& session) {
  RETURN_IF_ERROR(CheckPageIsBuilt());
  const absl::StatusOr<int> port = ParseInteger(session.arguments().Last("--port").value_or("0"));
  RETURN_IF_ERROR(Blame("--port", port.status()));
  if (*port < 0 || *port > std::numeric_limits<uint16_t>::max()) {
    return BadInput("--port", "must lie between 0 and 65535");
  }
  RETURN_IF_ERROR(session.local().serve_page(*port, [](const std::string& url) {
    Print({Bold(url)});
    PrintNote("open this address in a browser; Ctrl-C stops the page");
  }));
  return Exit::kAnswered;
}

}  // namespace

Command UiCommand() {
  return {{.name = "ui",
           .usage = "[--port N]",
           .summary = "Serve the web page on this machine",
           .description = "Prints the page's address and runs until it is interrupted. Only this "
                          "machine can reach it; from elsewhere, forward the port with ssh -L.",
           .groups = {{"Flags", kUiFlags}, {"", kHelpFlags}}},
          RunUi};
}

}  // namespace meshplan::cli
