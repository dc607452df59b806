find_package(OpenSSL REQUIRED GLOBAL)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
# Its CMake package needs a web server and libcurl, which the core library does not.
find_library(PROMETHEUS_CORE prometheus-cpp-core REQUIRED)

meshplan_library(service PUBLIC meshplan_handlers OpenSSL::SSL
  PRIVATE absl::random_random nlohmann_json::nlohmann_json spdlog::spdlog ${PROMETHEUS_CORE})
