meshplan_test(model meshplan_model)
