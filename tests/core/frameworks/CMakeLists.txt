find_package(yaml-cpp CONFIG REQUIRED)
meshplan_test(frameworks meshplan_frameworks meshplan_estimate yaml-cpp)
