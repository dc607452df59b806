find_package(nlohmann_json CONFIG REQUIRED)

meshplan_test(server meshplan_daemon meshplan_server nlohmann_json::nlohmann_json)
