meshplan_test(web meshplan_web)

add_test(NAME web_bundle_without_npm
  COMMAND ${CMAKE_COMMAND} -DWEB=${PROJECT_SOURCE_DIR}/client/web
    -P ${CMAKE_CURRENT_SOURCE_DIR}/bundle_test.cmake)
