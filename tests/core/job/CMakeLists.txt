meshplan_test(job meshplan_job)
