meshplan_library(cluster PUBLIC meshplan_base)
