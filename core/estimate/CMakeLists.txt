meshplan_library(estimate PUBLIC meshplan_ops)
