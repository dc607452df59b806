find_package(TBB CONFIG REQUIRED)

meshplan_library(search PUBLIC meshplan_estimate absl::function_ref absl::inlined_vector PRIVATE TBB::tbb)
meshplan_hot_code(meshplan_search)
