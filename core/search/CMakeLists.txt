find_package(TBB CONFIG REQUIRED)

meshplan_library(search PUBLIC meshplan_estimate absl::function_ref PRIVATE TBB::tbb absl::inlined_vector)
