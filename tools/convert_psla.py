"""Converts a checkpoint of PSLA's EfficientNet-B2 to a file for stage1.backbone.

usage: SED_ENV=oracle scripts/env python tools/convert_psla.py CHECKPOINT.pth BACKBONE.safetensors
"""

import argparse
from pathlib import Path

import torch
from safetensors.torch import save_file

BLOCKS_PER_STAGE = [2, 3, 3, 4, 4, 5, 2]
PSLA_BATCH_NORM_EPSILON, TIMM_BATCH_NORM_EPSILON = 1e-3, 1e-5

SHARED_LAYERS = {"_depthwise_conv": "conv_dw", "_se_reduce": "se.conv_reduce", "_se_expand": "se.conv_expand"}
FIRST_STAGE_LAYERS = {"_bn1": "bn1", "_project_conv": "conv_pw", "_bn2": "bn2"}
LATER_STAGE_LAYERS = {
    "_expand_conv": "conv_pw",
    "_bn0": "bn1",
    "_bn1": "bn2",
    "_project_conv": "conv_pwl",
    "_bn2": "bn3",
}


def make_timm_name_map() -> dict[str, str]:
    """Maps the layer names of the efficientnet_pytorch package, which PSLA uses, to timm's."""
    timm_names = {"_conv_stem": "conv_stem", "_bn0": "bn1"}
    block_indices = [
        (stage, block) for stage, block_count in enumerate(BLOCKS_PER_STAGE) for block in range(block_count)
    ]
    for index, (stage, block) in enumerate(block_indices):
        layers = SHARED_LAYERS | (LATER_STAGE_LAYERS if stage else FIRST_STAGE_LAYERS)
        timm_names |= {
            f"_blocks.{index}.{psla_name}": f"blocks.{stage}.{block}.{timm_name}"
            for psla_name, timm_name in layers.items()
        }
    return timm_names


def convert_state_dict(state_dict: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    timm_names = make_timm_name_map()
    backbone = {}
    for key, tensor in state_dict.items():
        layer, _, tensor_name = key.removeprefix("module.").removeprefix("effnet.").rpartition(".")
        if layer not in timm_names:
            continue
        if tensor.dim() == 4:  # PSLA's kernels are [frequency, time]; sed_dist's are [time, frequency]
            tensor = tensor.transpose(2, 3)
        if tensor_name == "running_var":
            tensor = tensor + PSLA_BATCH_NORM_EPSILON - TIMM_BATCH_NORM_EPSILON
        backbone[f"{timm_names[layer]}.{tensor_name}"] = tensor.contiguous()
    return backbone


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("backbone", type=Path)
    args = parser.parse_args()
    if args.backbone.exists():
        parser.error(f"{args.backbone} already exists. Delete it or choose another output path")
    backbone = convert_state_dict(torch.load(args.checkpoint, map_location="cpu", weights_only=True))
    if "blocks.6.1.bn3.weight" not in backbone:
        parser.error(
            f"{args.checkpoint} is not a PSLA EfficientNet-B2 checkpoint: it has no tensor _blocks.22._bn2.weight"
        )
    save_file(backbone, args.backbone)


if __name__ == "__main__":
    main()
