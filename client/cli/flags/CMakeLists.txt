find_package(CLI11 CONFIG REQUIRED)
meshplan_library(cli_flags PUBLIC meshplan_cli_terminal meshplan_proto
  PRIVATE meshplan_cli_files CLI11::CLI11)
# CLI11 compiles slowly; on its own, it does so beside the rest.
set_source_files_properties(command_line.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
