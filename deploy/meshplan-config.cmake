# find_package(meshplan) defines meshplan::client, whose header is <meshplan/client.h>.
include(CMakeFindDependencyMacro)
# gRPC's own configuration compiles C, and expects Protobuf to have been found in module mode.
enable_language(C)
find_dependency(Protobuf)
find_dependency(gRPC CONFIG)
find_dependency(absl CONFIG)
include(${CMAKE_CURRENT_LIST_DIR}/meshplan-targets.cmake)
