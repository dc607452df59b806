#!/bin/bash
# Plans Llama 3 70B on 64 H100s with grpcurl, which learns the API from the server.
# Usage: search.sh [HOST:PORT]
set -euo pipefail

grpcurl -plaintext -d @ "${1:-127.0.0.1:50051}" meshplan.v1.Planner/Search <<'END'
{
  "model": {"name": "llama3-70b"},
  "cluster": {"name": "dgx-h100"},
  "gpus": {"counts": [64]},
  "job": {"seq_length": 8192, "global_batch_size": 128}
}
END
