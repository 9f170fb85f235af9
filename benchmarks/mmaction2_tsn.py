"""mmaction2's side of vs_mmaction2.py: its own configs and Runner, with only the data changed."""

import json
import sys
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from mmengine import Config
from mmengine.hooks import Hook
from mmengine.runner import Runner

RECIPES = {
    "rgb": "tsn_imagenet-pretrained-r50_8xb32-1x1x3-100e_kinetics400-rgb.py",
    "flow": "tsn_imagenet-pretrained-r50_8xb32_5x1x3-110e_kinetics400-flow.py",
}


class Clock(Hook):
    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}

    def _before_epoch(self, runner: Runner, mode: str = "train") -> None:
        self.start = time.perf_counter()

    def _after_epoch(self, runner: Runner, mode: str = "train") -> None:
        self.seconds[mode] = time.perf_counter() - self.start


def main(modality: str, folder: str, batch: str, cores: str, precision: str) -> None:
    missing: Any = SimpleNamespace(DRN=None)  # Its wheel lacks this module, and imports it.
    sys.modules["mmaction.models.localizers.drn.drn"] = missing
    import mmaction

    recipes = Path(mmaction.__file__).parent / ".mim" / "configs" / "recognition" / "tsn"
    config = Config.fromfile(recipes / RECIPES[modality])
    config.model.backbone.pretrained, config.model.cls_head.num_classes = None, 2
    config.train_cfg.max_epochs, config.train_dataloader.batch_size = 2, int(batch)
    config.val_cfg = config.val_dataloader = config.val_evaluator = None
    config.default_hooks.checkpoint, config.work_dir = None, folder
    for part in ("train", "test"):
        loader = config[f"{part}_dataloader"]
        loader.num_workers = min(loader.num_workers, int(cores))
        loader.dataset.ann_file = f"{folder}/{part}_{modality}.txt"
        loader.dataset.data_prefix = dict.fromkeys(loader.dataset.data_prefix, folder)
        if modality == "flow":
            loader.dataset.filename_tmpl = "flow_{}_{:05d}.jpg"

    runner, clock = Runner.from_cfg(config), Clock()
    runner.register_hook(clock)
    backbone, device = runner.model.backbone, next(runner.model.parameters()).device
    in_bf16 = torch.autocast(device.type, torch.bfloat16, precision == "bf16")(backbone.forward)
    backbone.forward = lambda x: in_bf16(x).float()
    runner.train()
    runner.test()
    Path(folder, "seconds.json").write_text(json.dumps(clock.seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
