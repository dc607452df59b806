meshplan_test(base meshplan_base)
