#include "client/web/page.h"

#include "core/base/status.h"

namespace meshplan {

absl::string_view PageFile(absl::string_view name) {
  for (const EmbeddedFile& file : PageFiles()) {
    if (file.name == name) return file.contents;
  }
  return {};
}

absl::Status CheckPageIsBuilt() {
  if (!PageFile("app.js").empty()) return absl::OkStatus();
  return NotSupported("web page",
                      "this meshplan was built without it; install Node.js 18 or later and npm, "
                      "then run 'cmake --preset release -DMESHPLAN_WEB=ON' and build again");
}

}  // namespace meshplan
