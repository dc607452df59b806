meshplan_add_subfolders()

meshplan_library(server PUBLIC meshplan_base PRIVATE meshplan_http meshplan_rpc)

add_executable(meshplan-server main.cc)
target_link_libraries(meshplan-server PRIVATE meshplan_daemon meshplan_web)
meshplan_compile_options(meshplan-server)
