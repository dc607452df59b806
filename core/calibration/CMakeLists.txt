# Ceres's TinySolver is all headers, so the library itself is not linked.
find_package(Eigen3 CONFIG REQUIRED)
find_path(CERES_INCLUDE_DIR ceres/tiny_solver.h REQUIRED)

meshplan_library(calibration PUBLIC meshplan_estimate meshplan_frameworks PRIVATE Eigen3::Eigen)
target_include_directories(meshplan_calibration SYSTEM PRIVATE ${CERES_INCLUDE_DIR})
