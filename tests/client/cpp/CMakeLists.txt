meshplan_test(client meshplan_client)
