"""Random Megatron flags: a model on a sound mesh, then a few twists that may break it."""

import re
import shlex

MODERN = (
    "--swiglu --normalization RMSNorm --position-embedding-type rope --disable-bias-linear "
    "--untie-embeddings-and-output-weights --attention-dropout 0 --hidden-dropout 0"
)
GQA = f"{MODERN} --group-query-attention --num-query-groups"
MLA = f"{MODERN} --multi-latent-attention --kv-lora-rank 512 --qk-layernorm"
MOE = "--moe-grouped-gemm --moe-token-dispatcher-type alltoall --num-experts"
SIZES = ("--num-layers", "--hidden-size", "--ffn-hidden-size", "--num-attention-heads")
MODELS = [
    ((32, 4096, 14336, 32), f"--vocab-size 128256 {GQA} 8"),
    ((126, 16384, 53248, 128), f"--vocab-size 128256 {GQA} 8"),
    ((28, 3584, 18944, 28), f"--vocab-size 152064 {GQA} 4 --add-qkv-bias"),
    ((96, 12288, 49152, 96), "--vocab-size 50257"),
    ((32, 4096, 14336, 32), f"--vocab-size 32000 {GQA} 8 {MOE} 8"),
    (
        (48, 2048, 6144, 32),
        f"--vocab-size 151936 {GQA} 4 --kv-channels 128 --qk-layernorm {MOE} 128 "
        "--moe-router-topk 8 --moe-ffn-hidden-size 768",
    ),
    (
        (27, 2048, 10944, 16),
        f"--vocab-size 102400 {MLA} {MOE} 64 --moe-router-topk 6 --moe-ffn-hidden-size 1408 "
        "--moe-layer-freq ([0]+[1]*26) --moe-shared-expert-intermediate-size 2816",
    ),
    (
        (13, 7168, 18432, 128),
        f"--vocab-size 129280 {MLA} --q-lora-rank 1536 {MOE} 256 --moe-router-topk 8 "
        "--moe-ffn-hidden-size 2048 --moe-layer-freq ([0]*3+[1]*10) --mtp-num-layers 1 "
        "--moe-shared-expert-intermediate-size 2048 --moe-router-score-function sigmoid "
        "--moe-router-enable-expert-bias --moe-router-num-groups 8 --moe-router-group-topk 4",
    ),
]
TP, CP, PP = (f"--{kind}-parallel-size" for kind in ("tensor-model", "context", "pipeline-model"))
EP, ETP = "--expert-model-parallel-size", "--expert-tensor-parallel-size"
VPP, CHUNK = "--num-virtual-stages-per-pipeline-rank", "--num-layers-per-virtual-pipeline-stage"
FIRST, LAST = "--decoder-first-pipeline-num-layers", "--decoder-last-pipeline-num-layers"
SPLIT_FLAG = re.compile(f"{VPP}|{CHUNK}|{FIRST}|--account-for")
MODULES = ["core_attn", "layernorm", "mlp", "moe", "moe_act", "shared_experts", "mla_up_proj"]

# Each line is one twist. "a|b" takes one of the values, "?" leaves a flag out half of the time,
# and "!" removes one. Two of them stay clear of what a judge on a CPU gets wrong: it does not see
# that a2a+p2p must divide the KV heads, and it fails on a second layer of distributed inputs.
FSDP = "--use-megatron-fsdp --ckpt-format fsdp_dtensor"
FULL = "--recompute-granularity full --recompute-method uniform|block --recompute-num-layers"
FP8 = "--fp8-format hybrid|e4m3 ?--fp8-recipe delayed|tensorwise|blockwise"
AWARE = "--use-precision-aware-optimizer"
TWISTS = f"""
{TP} 1|3|6|7|14|16|32|64
{CP} 2|3|4|8 ?--cp-comm-type p2p|a2a|a2a|all_gather|a2a+p2p
{TP} 1|2 {CP} 4 --cp-comm-type a2a+p2p --hierarchical-context-parallel-sizes 2,2|1,4|2,4
{EP} 1|2|3|12|16|64 ?{ETP} 1|2|3|4|8
{ETP} 1|2|3|4|8
!{ETP}
!--sequence-parallel
--use-tp-pp-dp-mapping
--seq-length 3072|3074|3075|3076|3078|3080|3084|3096|3104|8200 ?{CP} 2|3|4
--microbatch-group-size-per-virtual-pipeline-stage 1|2|3|4|5|16
--no-overlap-p2p-communication
{VPP} 1|2|3
{CHUNK} 1|2|3|4
{FIRST} 0|1|4|32 ?{LAST} 0|2|9
?--account-for-embedding-in-pipeline-split ?--account-for-loss-in-pipeline-split
{FULL} 1|1|2|3|97 ?--distribute-saved-activations
{FULL} 1 --recompute-method block --distribute-saved-activations !--sequence-parallel
--recompute-granularity full|selective ?--recompute-method uniform ?--recompute-num-layers 1
?--recompute-method block ?--recompute-num-layers 2 ?--recompute-modules moe|mlp|moe_layer
?--recompute-activations ?--moe-layer-recompute
{FSDP} ?--data-parallel-sharding-strategy no_shard|optim|optim_grads|optim_grads_params
{FSDP} !--use-distributed-optimizer ?--num-distributed-optimizer-instances 2|3
?--use-megatron-fsdp ?--ckpt-format fsdp_dtensor|torch|torch_dcp|zarr ?--use-custom-fsdp
--use-torch-fsdp2 !--use-distributed-optimizer --no-gradient-accumulation-fusion
--use-torch-fsdp2 ?--no-gradient-accumulation-fusion
--num-distributed-optimizer-instances 2|3|4
!--use-distributed-optimizer ?--data-parallel-sharding-strategy optim_grads_params
?--overlap-grad-reduce ?--overlap-param-gather ?--grad-reduce-in-bf16
--overlap-grad-reduce --overlap-param-gather --overlap-param-gather-with-optimizer-step
{AWARE} ?--exp-avg-dtype bf16|fp8 ?--main-grads-dtype bf16 ?--main-params-dtype fp16
?--exp-avg-sq-dtype bf16 ?--main-grads-dtype bf16
?{AWARE} --optimizer-cpu-offload ?--optimizer-offload-fraction 0|0.5|1.0
--optimizer sgd
{FP8} ?--fp8-param-gather
{FP8} {TP} 4|8|16 ?{ETP} 4|8|16
--fp8-param-gather ?--fp8-recipe tensorwise
!--bf16 ?--fp16
--tp-comm-overlap
--overlap-moe-expert-parallel-comm ?--delay-wgrad-compute
?--moe-shared-expert-overlap ?--delay-wgrad-compute
--moe-token-dispatcher-type allgather|flex|flex|alltoall_seq ?--moe-enable-deepep
!--moe-grouped-gemm ?--moe-permute-fusion ?--moe-router-fusion
!--disable-bias-linear ?--no-bias-dropout-fusion
--moe-router-topk 1|4 ?--moe-router-pre-softmax ?--moe-router-enable-expert-bias
?--moe-router-num-groups 2|3|8 ?--moe-router-group-topk 1|2|4
?--moe-expert-capacity-factor 1.0 ?--moe-pad-expert-input-to-capacity
--moe-layer-freq 1|2|3 ?--moe-shared-expert-intermediate-size 1000|1024
--mtp-num-layers 1|2 ?--position-embedding-type none|rope|learned_absolute
--mtp-num-layers 1|2 !--untie-embeddings-and-output-weights
!--untie-embeddings-and-output-weights ?--make-vocab-size-divisible-by 1|64|100
!--position-embedding-type ?--use-rotary-position-embeddings
!--normalization ?--qk-layernorm
!--swiglu !--ffn-hidden-size
!--ffn-hidden-size ?--num-query-groups 1|2|16
!--qk-layernorm ?--group-query-attention
--rope-type rope|yarn ?--no-rope-fusion
--transformer-impl local ?--no-rope-fusion
--cpu-offloading-num-layers 1|200
--defer-embedding-wgrad-compute ?--no-gradient-accumulation-fusion
""".strip().splitlines()


class Launch:
    def __init__(self, random):
        self.random = random
        sizes, others = random.choice(MODELS)
        self.flags = dict(zip(SIZES, sizes, strict=True))
        self.layers = sizes[0]
        self.twist(f"{others} --bf16 --use-distributed-optimizer --sequence-parallel")
        self.twist(f"--seq-length 4096 --micro-batch-size 1|2 {TP} 1|2|4 {CP} 1|1|1|2")
        if "--num-experts" in self.flags:
            self.twist(f"{EP} 1|2|4|8 {ETP} 1|1|2")
        for _ in range(random.choice([1, 1, 1, 2, 2, 3])):
            self.twist(random.choice(TWISTS))
        if random.random() < 0.15:
            modules = ",".join(random.sample(MODULES, random.randint(1, 3)))
            self.twist(f"--recompute-granularity selective --recompute-modules {modules}")
        splits = [self.split_evenly]
        if self.rarely() or not any(SPLIT_FLAG.match(flag) for flag in self.flags):
            splits += [self.split_by_ends, self.split_by_stages]
        if random.random() < (0.2 if any("fsdp" in flag for flag in self.flags) else 0.7):
            random.choice(splits)(random.choice([2, 2, 3, 4]), random.choice([1, 1, 2, 3]))
        self.choose_gpus_and_batch()

    def twist(self, text):
        for group in f" {text}".replace(" ?", " --?").replace(" !", " --!").split(" --")[1:]:
            name, _, values = group.partition(" ")
            flag = "--" + name.lstrip("?!-")
            if name.startswith("!"):
                self.flags.pop(flag, None)
            elif not name.startswith("?") or self.random.random() < 0.5:
                self.flags[flag] = self.random.choice(values.split("|"))

    def size(self, flag, default=1):
        return int(self.flags.get(flag, default))

    def rarely(self):
        return self.random.random() < 0.05

    def split_evenly(self, pp, vpp):
        slots = self.layers + sum(flag.startswith("--account-for") for flag in self.flags)
        if not self.rarely():
            pp = self.random.choice([n for n in range(2, 8) if slots % n == 0] or [1])
        self.flags[PP] = pp
        if vpp > 1:
            self.twist(self.random.choice([f"{VPP} {vpp}", f"{CHUNK} {slots // pp // vpp or 1}"]))

    def split_by_ends(self, pp, vpp):
        middle = vpp * self.random.randint(1, max(self.layers // pp // vpp, 1))
        ends = self.layers - middle * (pp - 2) + self.rarely()
        first = self.random.choice([middle, ends - middle, ends // 2])
        self.flags |= {PP: pp, VPP: vpp, FIRST: first, LAST: ends - first}
        for flag in self.random.sample([FIRST, LAST], 1):
            if pp == 2 or self.flags[flag] == middle:
                del self.flags[flag]

    def split_by_stages(self, pp, vpp):
        letters = list("E" + "t" * self.layers + "m" * self.size("--mtp-num-layers", 0) + "L")
        if self.rarely():
            letters.insert(self.random.randrange(len(letters)), self.random.choice("EtmLx,|"))
        if self.rarely():
            letters.insert(self.random.choice([0, -2]), letters.pop(self.random.choice([1, -2])))
        for _ in range(pp * vpp - 1):
            near_end = len(letters) - self.random.randint(1, 3)
            anywhere = self.random.randint(1, len(letters) - 1)
            letters.insert(self.random.choice([near_end, anywhere, anywhere]), "|")
        self.flags |= {PP: pp, "--pipeline-model-parallel-layout": "".join(letters)}

    def choose_gpus_and_batch(self):
        dense = self.size(TP) * self.size(CP)
        experts = self.size(EP) * self.size(ETP, self.size(TP))
        ranks = dense * self.random.choice([1, 1, 2, 3])
        if not self.rarely():
            ranks *= next(n for n in range(1, experts + 1) if n * ranks % experts == 0)
        self.gpus = ranks * self.size(PP) + self.rarely()
        microbatches = self.random.choice([self.size(PP), 12, 12, self.random.randint(1, 9)])
        samples = ranks // dense * self.size("--micro-batch-size")
        self.flags["--global-batch-size"] = samples * microbatches + self.rarely()
        self.flags["--max-position-embeddings"] = min(self.size("--seq-length"), 8192)

    def case(self):
        words = []
        for flag, value in self.flags.items():
            values = [value] if flag.endswith("-layout") else str(value).split(",")
            words += [flag, *filter(None, values)]
        return {"gpus": self.gpus, "args": shlex.join(words)}
