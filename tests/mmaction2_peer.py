"""Run by test_mmaction2.py, with the real mmaction2 on the path.

Its own TSN recipes read our frame folders, train an epoch, save a checkpoint and score the clips.
"""

import sys
from pathlib import Path
from types import SimpleNamespace

import torch
from mmengine import Config
from mmengine.runner import Runner

sys.modules["mmaction.models.localizers.drn.drn"] = SimpleNamespace(DRN=None)  # Not in its wheel.
import mmaction  # noqa: E402

folder = Path(sys.argv[1])
recipe = "recognition/tsn/tsn_imagenet-pretrained-r50_8xb32_5x1x3-110e_kinetics400-flow.py"
for name, length, channels in (("rgb", 1, 3), ("flow", 5, 10)):
    config = Config.fromfile(Path(mmaction.__file__).parent / ".mim" / "configs" / recipe)
    config.model.backbone.update(pretrained=None, depth=18, in_channels=channels)
    config.model.cls_head.update(num_classes=2, in_channels=512)
    if name == "rgb":
        config.model.data_preprocessor.update(
            mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375]
        )
    config.train_dataloader.update(batch_size=4, num_workers=0, persistent_workers=False)
    config.train_dataloader.dataset.update(
        ann_file=str(folder / "list.txt"),
        data_prefix=dict(img=str(folder)),
        modality={"rgb": "RGB", "flow": "Flow"}[name],
        filename_tmpl={"rgb": "img_{:05}.jpg", "flow": "flow_{}_{:05d}.jpg"}[name],
        pipeline=[
            dict(type="SampleFrames", clip_len=length, num_clips=2, test_mode=True),
            dict(type="RawFrameDecode"),
            dict(type="FormatShape", input_format="NCHW"),
            dict(type="PackActionInputs", meta_keys=["frame_inds"]),
        ],
    )
    for part in ("val", "test"):
        config.update({f"{part}_{key}": None for key in ("cfg", "dataloader", "evaluator")})
    config.update(work_dir=str(folder / name), auto_scale_lr=None)
    config.train_cfg.max_epochs = 1
    runner = Runner.from_cfg(config)
    model, sample = runner.train().eval(), runner.train_dataloader.dataset[0]
    batch = {"inputs": [sample["inputs"]], "data_samples": [sample["data_samples"]]}
    with torch.no_grad():
        logits = model(model.data_preprocessor(batch)["inputs"], stage="head")
    indices = sample["data_samples"].frame_inds.tolist()
    torch.save((sample["inputs"], indices, logits[0]), folder / f"{name}.pt")
