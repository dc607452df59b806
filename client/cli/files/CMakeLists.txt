find_package(CURL REQUIRED)
meshplan_library(cli_files PUBLIC meshplan_base meshplan_proto
  PRIVATE meshplan_cli_terminal CURL::libcurl)
target_compile_definitions(meshplan_cli_files PRIVATE MESHPLAN_VERSION="${PROJECT_VERSION}")
