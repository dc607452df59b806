# Debian's own interpreter, as another one on PATH may not see Debian's pytest.
file(GLOB modules CONFIGURE_DEPENDS test_*.py)
foreach(module ${modules})
  get_filename_component(name ${module} NAME_WE)
  string(REPLACE "test_" "e2e_" name ${name})
  add_test(NAME ${name} COMMAND /usr/bin/python3 -B -m pytest -q -p no:cacheprovider ${module})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT MESHPLAN_BIN_DIR=${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endforeach()
