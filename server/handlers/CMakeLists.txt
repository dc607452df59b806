meshplan_library(handlers PUBLIC meshplan_messages PRIVATE meshplan_search meshplan_calibration)
target_compile_definitions(meshplan_handlers PUBLIC MESHPLAN_VERSION="${PROJECT_VERSION}")
