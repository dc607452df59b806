meshplan_test(layout meshplan_layout)
