meshplan_add_subfolders()
