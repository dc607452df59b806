add_subdirectory(shell)
meshplan_library(frameworks PUBLIC meshplan_layout PRIVATE meshplan_shell)

file(GLOB parts CONFIGURE_DEPENDS export/*.cc export/*.h megatron/*.cc megatron/*.h)
target_sources(meshplan_frameworks PRIVATE ${parts})
meshplan_embed(meshplan_frameworks MegatronFlagFiles ${CMAKE_CURRENT_SOURCE_DIR}/megatron/flags.txt)
