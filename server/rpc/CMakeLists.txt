meshplan_library(rpc PUBLIC meshplan_service)
