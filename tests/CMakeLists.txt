find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

meshplan_add_subfolders()
