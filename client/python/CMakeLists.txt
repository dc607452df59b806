# An importable copy of the package in build/python, for tests and type checks. pip does not use it.
set(root ${PROJECT_BINARY_DIR}/python)
file(GLOB sources CONFIGURE_DEPENDS src/meshplan/*.py src/meshplan/py.typed)
file(GLOB protos CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/proto/meshplan/v1/*.proto)
add_custom_command(OUTPUT ${root}/meshplan/v1/__init__.py
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${root}/meshplan
  COMMAND ${CMAKE_COMMAND} -E make_directory ${root}/meshplan
  COMMAND ${CMAKE_COMMAND} -E copy ${sources} ${root}/meshplan
  COMMAND protobuf::protoc -I${PROJECT_SOURCE_DIR}/proto --python_out=${root} --pyi_out=${root} ${protos}
  COMMAND ${CMAKE_COMMAND} -E touch ${root}/meshplan/v1/__init__.py
  DEPENDS ${sources} ${protos} VERBATIM)
add_custom_target(meshplan_python ALL DEPENDS ${root}/meshplan/v1/__init__.py)
