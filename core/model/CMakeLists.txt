find_package(nlohmann_json CONFIG REQUIRED)

meshplan_library(model PUBLIC meshplan_base PRIVATE nlohmann_json::nlohmann_json)
