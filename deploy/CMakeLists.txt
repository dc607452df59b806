# What `cmake --install` and the Debian package hold.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(root ${PROJECT_SOURCE_DIR})
set(here ${CMAKE_CURRENT_BINARY_DIR})
set(share ${CMAKE_INSTALL_DATADIR})

install(TARGETS meshplan meshplan-server)
install(FILES $<TARGET_FILE_DIR:meshplan>/estimate_from_hf TYPE BIN)
install(FILES debian/meshplan-server.service DESTINATION lib/systemd/system)
install(FILES ${root}/client/SKILL.md DESTINATION ${share}/meshplan)
install(DIRECTORY helm slurm DESTINATION ${share}/meshplan USE_SOURCE_PERMISSIONS
  PATTERN __pycache__ EXCLUDE)
install(DIRECTORY ${root}/docs/ TYPE DOC)

# The command writes its own completion, so that it cannot go stale.
function(install_completion shell folder name)
  install(CODE "execute_process(COMMAND \"$<TARGET_FILE:meshplan>\" completion ${shell}
    OUTPUT_FILE \"${here}/completion.${shell}\" COMMAND_ERROR_IS_FATAL ANY)")
  install(FILES ${here}/completion.${shell} DESTINATION ${share}/${folder} RENAME ${name})
endfunction()
install_completion(bash bash-completion/completions meshplan)
install_completion(fish fish/vendor_completions.d meshplan.fish)
install_completion(zsh zsh/vendor-completions _meshplan)

# The API lies beside its generated headers, where protoc looks for imports.
install(DIRECTORY ${root}/proto/meshplan ${PROJECT_BINARY_DIR}/proto/meshplan TYPE INCLUDE
  FILES_MATCHING PATTERN *.proto PATTERN *.h)
install(FILES ${root}/client/cpp/client.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/meshplan)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/meshplan)
set_target_properties(meshplan_client PROPERTIES EXPORT_NAME client)
set_target_properties(meshplan_proto PROPERTIES EXPORT_NAME proto)
target_compile_features(meshplan_client PUBLIC cxx_std_20)
install(TARGETS meshplan_client meshplan_proto EXPORT meshplan-targets
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT meshplan-targets NAMESPACE meshplan:: DESTINATION ${package})
write_basic_package_version_file(meshplan-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES meshplan-config.cmake ${here}/meshplan-config-version.cmake DESTINATION ${package})

# The header's installed name works inside this tree too.
file(GENERATE OUTPUT include/meshplan/client.h CONTENT "#include \"client/cpp/client.h\"\n")
target_include_directories(meshplan_client INTERFACE $<BUILD_INTERFACE:${here}/include>)

include(debian/package.cmake)
