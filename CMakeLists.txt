cmake_minimum_required(VERSION 3.25)
project(meshplan VERSION 0.1.0 LANGUAGES C CXX DESCRIPTION "Plans how to lay out LLM training")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Release or Debug" FORCE)
endif()

option(MESHPLAN_TESTS "Build the tests and benchmarks" ON)
option(MESHPLAN_WERROR "Treat compiler warnings as errors" OFF)

include(.cmake/targets.cmake)

find_package(absl CONFIG REQUIRED)

add_subdirectory(core)
add_subdirectory(proto)
add_subdirectory(server)
add_subdirectory(client)
add_subdirectory(deploy)
if(MESHPLAN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
