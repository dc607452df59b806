#include <string>
#include <vector>

#include "client/cli/commands/program.h"
#include "client/web/page.h"
#include "server/embedded.h"

int main(int argc, char** argv) {
  const meshplan::cli::LocalService local{
      .start = meshplan::server::StartInProcess,
      .serve_page =
          [](int port, const auto& on_ready) {
            return meshplan::server::ServePage(port, meshplan::PageFiles(), on_ready);
          },
  };
  return meshplan::cli::RunProgram(std::vector<std::string>(argv, argv + argc), local);
}
