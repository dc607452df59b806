set(default AUTO)
if(DEFINED ENV{MESHPLAN_WEB})
  set(default $ENV{MESHPLAN_WEB})
endif()
set(MESHPLAN_WEB ${default} CACHE STRING "Build the web page: ON, OFF, or AUTO (if npm works)")
set_property(CACHE MESHPLAN_WEB PROPERTY STRINGS AUTO ON OFF)
find_program(MESHPLAN_NPM npm)

set(sources "")
if(MESHPLAN_WEB)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*)
  list(APPEND sources build.js package.json package-lock.json tsconfig.json)
endif()
file(GLOB static CONFIGURE_DEPENDS static/*)

set(dist ${CMAKE_CURRENT_BINARY_DIR}/dist)
set(page index.html app.js app.css icon.svg)
list(TRANSFORM page PREPEND ${dist}/)
add_custom_command(OUTPUT ${page} ${dist}/report.html
  COMMAND ${CMAKE_COMMAND} -DMODE=${MESHPLAN_WEB} -DNPM=${MESHPLAN_NPM}
    -P ${CMAKE_CURRENT_SOURCE_DIR}/bundle.cmake
  DEPENDS bundle.cmake ${sources} ${static} VERBATIM)

meshplan_library(web PUBLIC meshplan_base)
meshplan_embed(meshplan_web PageFiles ${page})
meshplan_embed(meshplan_web ReportTemplate ${dist}/report.html)
