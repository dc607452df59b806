meshplan_library(model PUBLIC meshplan_base)
