# Those in system/ need root or further programs; deploy/check runs them.
add_test(NAME deploy
  COMMAND /usr/bin/python3 -B -m pytest -q -p no:cacheprovider --ignore=system
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(deploy PROPERTIES
  ENVIRONMENT "MESHPLAN_BUILD_DIR=${PROJECT_BINARY_DIR};CXXFLAGS=${CMAKE_CXX_FLAGS_RELEASE} -O0")
