meshplan_add_subfolders()

add_executable(meshplan main.cc)
target_link_libraries(meshplan PRIVATE meshplan_cli_commands meshplan_server meshplan_web)
meshplan_compile_options(meshplan)
add_custom_command(TARGET meshplan POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink meshplan $<TARGET_FILE_DIR:meshplan>/estimate_from_hf)
