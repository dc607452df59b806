"""Runs megatron_judge.py with stand-ins for what it lacks: attention sinks, offload, CUDA graphs,
SGD, Muon, and the Mamba, gated delta-net and sparse mixers, which are built but not run.

MEGATRON_DIR=CHECKOUT python extend_judge.py PATH/megatron_judge.py
"""

import importlib
import importlib.metadata
import importlib.util
import sys
import types
import typing

spec = importlib.util.spec_from_file_location("megatron_judge", sys.argv[1])
judge = importlib.util.module_from_spec(spec)
spec.loader.exec_module(judge)
install_own_packages = judge.install_absent_packages
torch = judge.torch


def provide(module, **members):
    vars(importlib.import_module(module)).update(members)


class AttentionWithSinks(judge.Attention):
    def __init__(self, *, softmax_type="vanilla", tp_size=1, **others):
        super().__init__(**others)
        if softmax_type == "learnable":
            self.softmax_offset = judge.parameter(others["num_attention_heads"] // tp_size)


class GatedNorm(torch.nn.Module):
    def __init__(self, width, **_):
        super().__init__()
        self.weight = judge.parameter(width)


class Orthogonalized(torch.optim.Optimizer):
    def __init__(self, params, lr, *_, **defaults):
        super().__init__(params, {"lr": lr, **defaults})


class OffloadContext(judge.Inert):
    inside_context = False


class UngraphedManager(judge.Inert):
    def __call__(self, module, args, kwargs):
        return module.forward(*args, **kwargs)


def install_packages():
    judge.ABSENT_PACKAGES.update({"fla", "mamba_ssm", "causal_conv1d", "emerging_optimizers"})
    install_own_packages()
    provide("transformer_engine.pytorch", DotProductAttention=AttentionWithSinks)
    provide(
        "transformer_engine.pytorch.cpu_offload",
        get_cpu_offload_context=lambda *_, **__: (OffloadContext(), None),
    )
    provide("transformer_engine.pytorch.optimizers", FusedSGD=judge.FusedAdam)
    provide("mamba_ssm.ops.triton.layernorm_gated", RMSNorm=GatedNorm)
    muon = "emerging_optimizers.orthogonalized_optimizers"
    provide(muon, OrthogonalizedOptimizer=Orthogonalized)
    provide(f"{muon}.muon_utils", NSCoeffT=typing.Literal["quintic"])
    provide("emerging_optimizers", registry=types.SimpleNamespace(get_optimizer_name_list=list))
    installed = importlib.metadata.version
    importlib.metadata.version = lambda name: "0.2" if "emerging" in name else installed(name)


class ExtendedJudge(judge.Judge):
    def __init__(self, checkout):
        super().__init__(checkout)
        hybrid = importlib.import_module("pretrain_hybrid")
        hybrid.gpt_config_from_args = hybrid.hybrid_config_from_args
        hybrid.get_embedding_ranks = self.gpt.get_embedding_ranks
        offload = "megatron.core.pipeline_parallel.fine_grained_activation_offload"
        self.resets += (importlib.import_module(offload).PipelineOffloadManager.reset_instance,)
        graphs = importlib.import_module("megatron.core.transformer.cuda_graphs")
        graphs.CudaGraphManager = UngraphedManager
        self.programs = {False: self.gpt, True: hybrid}

    def launch(self, case):
        self.gpt = self.programs["--hybrid-layer-pattern" in case["args"]]
        return super().launch(case)

    def forward(self, args, chunk, groups, arriving):
        for module in chunk.modules():
            kind = type(module).__name__
            if kind in ("MambaMixer", "GatedDeltaNet") or hasattr(
                getattr(module, "core_attention", None), "indexer"
            ):
                module.forward = lambda hidden_states, *_, **__: (hidden_states, None)
            elif kind == "MambaLayer":
                module.mlp = None  # by which the judge tells layers apart
        return super().forward(args, chunk, groups, arriving)


if __name__ == "__main__":
    judge.install_absent_packages, judge.Judge = install_packages, ExtendedJudge
    sys.exit(judge.main())
