meshplan_library(job PUBLIC meshplan_model)
