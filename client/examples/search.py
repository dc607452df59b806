"""Plans Llama 3 70B on 64 H100s, and prints the best plan's Slurm script.

It calls the server at MESHPLAN_ADDRESS, or else starts a private one.
"""

import meshplan

plans = meshplan.search(
    "llama3-70b", cluster="dgx-h100", gpus=64, seq_length=8192, global_batch_size=128
)
print(plans)
print(meshplan.export(plans.best, "slurm", time_limit="4:00:00"))
