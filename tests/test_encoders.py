"""The encoders from transformers: with one random layer, and against the published models."""

import pytest
import torch
from helpers import TINY_FROZEN

import tsda
from tsda.encoders import build_encoder, siglip, xclip
from tsda.encoders.hub import WEIGHTS_NAME

ONE_LAYER = {"frozen.pretrained": None, "encoders.rgb.layers": 1, "extraction.size": 40}


@pytest.mark.parametrize("kind", ["video", "image"])
def test_the_default_recipe_trains_and_its_file_needs_no_download(kind, scenes, pictures, tmp_path):
    source, target = scenes if kind == "video" else pictures
    few = [next(own.glob("*")) for own in sorted(target.iterdir())]
    model = tsda.train(source=source, target=few, work_dir=tmp_path, cfg_options=ONE_LAYER)
    loaded = tsda.load(model, closed_set=True)
    assert loaded.card.members["rgb"].encoder["type"] == {"video": "XClip", "image": "SigLip"}[kind]
    assert [loaded.predict(clip).label for clip in few] == [clip.parent.name for clip in few]


def test_a_size_that_it_cannot_take_is_refused(scenes, tmp_path):
    options = TINY_FROZEN | {"frozen.backbone": "xclip"}
    with pytest.raises(tsda.InputError, match="xclip takes the size 224"):
        tsda.train(source=scenes[0], target=scenes[1], work_dir=tmp_path, cfg_options=options)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["XClip", "SigLip"])
def test_the_features_are_those_of_transformers_own_model(kind):
    import transformers
    from huggingface_hub import try_to_load_from_cache
    from safetensors.torch import load_file

    release = {"XClip": xclip, "SigLip": siglip}[kind].RELEASE
    file = try_to_load_from_cache(release.repository, WEIGHTS_NAME, revision=release.revision)
    if not isinstance(file, str):
        pytest.skip(f"needs {release.repository}, which a run of the default recipe downloads")
    config = transformers.AutoConfig.from_pretrained(release.repository, revision=release.revision)
    torch.manual_seed(0)
    frames = torch.randint(256, (8 if kind == "XClip" else 1, 3, 224, 224), dtype=torch.uint8)
    if kind == "SigLip":
        config.text_config.vocab_size = 8  # The text tower is large, and not compared.
    whole = transformers.AutoModel.from_config(config, attn_implementation="eager").eval()
    weights = {k: v for k, v in load_file(file).items() if not k.startswith("text_model")}
    missing = whole.load_state_dict(weights, strict=False).missing_keys
    assert all(key.startswith("text_model") for key in missing)
    with torch.no_grad():
        ours = build_encoder("rgb", {"type": kind})([frames])
        if kind == "XClip":
            mean, std = (torch.tensor(own).view(3, 1, 1) for own in (xclip.MEAN, xclip.STD))
            theirs = whole.get_video_features((frames[None] / 255 - mean) / std).pooler_output
        else:
            theirs = whole.get_image_features(frames / 127.5 - 1).pooler_output
    torch.testing.assert_close(ours[:, -theirs.shape[1] :], theirs, atol=2e-3, rtol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["video", "image"])
def test_they_go_through_export(kind, scenes, pictures, tmp_path):
    source, target = scenes if kind == "video" else pictures
    few = [next(own.glob("*")) for own in sorted(target.iterdir())]
    options = ONE_LAYER | {"frozen.streams": ["rgb"]}
    model = tsda.train(source=source, target=few, work_dir=tmp_path, cfg_options=options)
    assert tsda.export(model).stat().st_size > model.stat().st_size / 2  # It checks the outputs.
