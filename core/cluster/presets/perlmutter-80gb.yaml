# docs.nersc.gov, Perlmutter's architecture and timeline.
version: 1
name: perlmutter-80gb
description: NERSC Perlmutter, 4 A100 80 GB a node, 4 x 200 Gb/s Slingshot-11
extends: perlmutter-40gb
device: a100-80gb
max_gpus: 1024
site:
  constraint: gpu&hbm80g  # plain "gpu" does not promise 80 GB
validated: false
