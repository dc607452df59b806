# Debian's interpreter, as only it sees Debian's gRPC.
add_test(NAME python_client COMMAND /usr/bin/python3 -B -m pytest -q -p no:cacheprovider
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_property(TEST python_client PROPERTY ENVIRONMENT
  PYTHONPATH=${PROJECT_BINARY_DIR}/python MESHPLAN_BUILD_DIR=${PROJECT_BINARY_DIR})
