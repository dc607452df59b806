meshplan_library(fuzz PUBLIC absl::strings
  PRIVATE meshplan_cli_files meshplan_cli_flags meshplan_handlers meshplan_http)
target_compile_options(meshplan_fuzz PRIVATE -O0)

# Under the `fuzz` preset this is a libFuzzer program. Otherwise it replays the files that it is given.
add_executable(fuzzer main.cc)
meshplan_compile_options(fuzzer)
target_link_libraries(fuzzer PRIVATE meshplan_fuzz)
set_target_properties(fuzzer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
if(MESHPLAN_LIBFUZZER)
  target_compile_definitions(fuzzer PRIVATE MESHPLAN_LIBFUZZER)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()

foreach(target files measurements requests scripts)
  file(GLOB corpus CONFIGURE_DEPENDS corpus/${target}/*)
  add_test(NAME fuzz_corpus.${target} COMMAND fuzzer --target=${target} ${corpus})
endforeach()
