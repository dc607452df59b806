meshplan_test(search meshplan_search)
