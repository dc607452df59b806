add_subdirectory(shell)
meshplan_library(frameworks PUBLIC meshplan_layout PRIVATE meshplan_shell)

file(GLOB megatron_sources CONFIGURE_DEPENDS megatron/*.cc megatron/*.h)
target_sources(meshplan_frameworks PRIVATE ${megatron_sources})
meshplan_embed(meshplan_frameworks MegatronFlagFiles ${CMAKE_CURRENT_SOURCE_DIR}/megatron/flags.txt)
