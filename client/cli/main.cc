#include <malloc.h>

#include <string>
#include <vector>

#include "client/cli/commands/program.h"
#include "client/web/page.h"
#include "server/embedded.h"

int main(int argc, char** argv) {
  // The process is short-lived, so it need not grow and trim its heap in small, costly steps.
  mallopt(M_TOP_PAD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 128 << 20);

  const meshplan::cli::LocalService local{
      .start = meshplan::server::StartInProcess,
      .serve_page =
          [](int port, const auto& on_ready) {
            return meshplan::server::ServePage(port, meshplan::PageFiles(), on_ready);
          },
  };
  return meshplan::cli::RunProgram(std::vector<std::string>(argv, argv + argc), local);
}
