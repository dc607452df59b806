version: 1
name: lab
extends: dgx-h100
price_per_gpu_hour: 2.5
