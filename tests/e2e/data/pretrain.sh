#!/bin/bash
#SBATCH --nodes=2
#SBATCH --gpus-per-node=8
export CUDA_DEVICE_MAX_CONNECTIONS=1
TP=${TP:-4}

MODEL=(
  --num-layers 24 --hidden-size 4096 --ffn-hidden-size 11008 --num-attention-heads 32
  --vocab-size 32000 --swiglu --normalization RMSNorm --position-embedding-type rope
  --disable-bias-linear --untie-embeddings-and-output-weights
  --seq-length 4096 --max-position-embeddings 4096 --attention-dropout 0 --hidden-dropout 0
)

srun torchrun --nnodes 2 --nproc_per_node 8 pretrain_gpt.py "${MODEL[@]}" \
  --tensor-model-parallel-size "$TP" --pipeline-model-parallel-size 2 --sequence-parallel \
  --use-distributed-optimizer --micro-batch-size 1 --global-batch-size 64 --bf16 \
  --lr 3e-4 --train-iters 1000 --eval-interval 500
