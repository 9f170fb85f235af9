import hashlib
import re
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
import timm
import torch
from pytorchcv.model_provider import get_model
from safetensors.torch import save_file
from torch import nn

from tsda import InputError
from tsda.models import bninception_weights
from tsda.models.backbones import build_backbone, first_convolution
from tsda.models.bninception import BNInception
from tsda.models.tsn import TSN


@pytest.fixture(scope="module")
def peer():
    """pytorchcv's network, with BN tensors that all differ so that a mix-up shows."""
    torch.manual_seed(0)
    model = get_model("bninception").eval().requires_grad_(False)
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.weight.uniform_(0.7, 1.3), layer.running_var.uniform_(0.7, 1.3)
            layer.bias.normal_(0, 0.1), layer.running_mean.normal_(0, 0.1)
        elif isinstance(layer, nn.Conv2d):
            layer.bias.normal_(0, 0.1)
    return model


@pytest.fixture(scope="module")
def peer_file(peer, tmp_path_factory):
    path = tmp_path_factory.mktemp("weights") / bninception_weights.FILE_NAME
    torch.save(peer.state_dict(), path, _use_new_zipfile_serialization=False)
    return path


def as_caffe(peer, bn_shape):
    """The same weights under Caffe's names, which follow the order of the layers."""
    names = ["conv1_7x7_s2", "conv2_3x3_reduce", "conv2_3x3"]
    inner = ["3x3_reduce", "3x3", "double_3x3_reduce", "double_3x3_1", "double_3x3_2"]
    for block in "3a 3b 3c 4a 4b 4c 4d 4e 5a 5b".split():
        parts = inner if block in ("3c", "4e") else ["1x1", *inner, "pool_proj"]
        names += [f"inception_{block}_{part}" for part in parts]
    state, units = {}, [m for m in peer.modules() if hasattr(m, "bn")]
    for name, unit in zip(names, units, strict=True):
        state |= {f"{name}.{key}": value for key, value in unit.conv.state_dict().items()}
        for key in ("weight", "bias", "running_mean", "running_var"):
            state[f"{name}_bn.{key}"] = getattr(unit.bn, key).view(bn_shape)
    return state


def pooled_features(path, pixels):
    network = TSN(build_backbone("bninception", str(path), 224), "rgb", 1, 2).eval()
    network.bottleneck = network.classifier = nn.Identity()
    return network(pixels[None]).logits


def test_bninception_is_the_published_network():
    network = BNInception()
    with_head = nn.ModuleList([network, nn.Linear(1024, 1000)])
    assert sum(parameter.numel() for parameter in with_head.parameters()) == 11_295_240
    assert sum(isinstance(module, nn.Conv2d) for module in network.modules()) == 69
    shapes = []
    for layer in (network.stem, *(network.blocks[name] for name in ("3c", "4e", "5b"))):
        layer.register_forward_hook(lambda _, __, out: shapes.append(out.shape[1:3]))
    assert [tap.shape[1] for tap in network(torch.zeros(1, 3, 224, 224))] == [192, 576, 1056, 1024]
    assert shapes == [(192, 28), (576, 14), (1056, 7), (1024, 7)]


PIXELS = torch.randint(256, (1, 3, 224, 224), generator=torch.Generator().manual_seed(0)).byte()


def test_pytorchcvs_weights_give_its_output_from_rgb_bytes(peer, peer_file):
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    ours = peer.output(pooled_features(peer_file, PIXELS))
    torch.testing.assert_close(ours, peer((PIXELS / 255 - mean) / std), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("bn_shape", [(-1,), (1, -1)])
def test_caffe_weights_get_bgr_minus_the_mean(peer, tmp_path, bn_shape):
    torch.save(as_caffe(peer, bn_shape), tmp_path / "caffe.pth")
    expected = peer(PIXELS.flip(1) - torch.tensor([104.0, 117, 128]).view(3, 1, 1))
    ours = peer.output(pooled_features(tmp_path / "caffe.pth", PIXELS))
    torch.testing.assert_close(ours, expected, rtol=1e-3, atol=1e-2)


@pytest.mark.parametrize("lineage", ["pytorchcv", "caffe"])
def test_the_flow_stem(peer, peer_file, tmp_path, lineage):
    torch.save(as_caffe(peer, (-1,)), tmp_path / "caffe.pth")
    file = peer_file if lineage == "pytorchcv" else tmp_path / "caffe.pth"
    network = TSN(build_backbone("bninception", str(file), 32), "flow", 5, 2).eval()
    stem, colour = first_convolution(network), first_convolution(peer)
    torch.testing.assert_close(stem.weight, (colour.weight.sum(1, True) / 3).expand(64, 10, 7, 7))
    assert torch.equal(stem.bias, colour.bias)
    seen = []
    stem.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].mean().item()))
    network(torch.full((1, 1, 10, 32, 32), 140, dtype=torch.uint8))
    assert seen == pytest.approx([(140 / 255 - 0.5) / 0.226 if lineage == "pytorchcv" else 12])


def test_weights_that_do_not_fit_are_refused(peer, tmp_path):
    state = peer.state_dict()
    del state["features.stage3.unit3.branches.branch4.conv.bn.bias"]
    torch.save(state, tmp_path / "short.pth")
    torch.save({"code": print}, tmp_path / "code.pth")
    for backbone, file, message in [
        ("bninception", "short.pth", "branch4.conv.bn.bias is missing"),
        ("bninception", "code.pth", "plain tensors"),
        ("bninception", "absent.pth", "no such file"),
        ("resnet18", "short.pth", "conv1.weight is missing"),
        ("resnet18", "code.pth", "plain tensors"),
        ("hf-hub:someone/something", "short.pth", "not one of tsda's or timm's"),
    ]:
        with pytest.raises(InputError, match=message):
            build_backbone(backbone, str(tmp_path / file), 224)


def test_a_resnet_has_its_four_stages_as_taps(tmp_path):
    whole = timm.create_model("resnet18").eval()
    file = tmp_path / "model.safetensors"
    save_file(whole.state_dict(), file)
    network, channels, _ = build_backbone("resnet18.tv_in1k", str(file), 64)
    x = torch.randn(1, 3, 64, 64)
    taps = network.eval()(x)
    assert channels == tuple(tap.shape[1] for tap in taps) == (64, 128, 256, 512)
    torch.testing.assert_close(taps[-1], whole.forward_features(x).mean((2, 3)))


RESNET = (256, 512, 1024, 2048)
BACKBONES = {
    "bninception": (64, (192, 576, 1056, 1024)),
    "resnet50.tv_in1k": (32, RESNET),
    "resnet101.tv_in1k": (32, RESNET),
    "resnet152.tv_in1k": (32, RESNET),
    "vgg19_bn.tv_in1k": (32, (128, 256, 512, 512)),
    "densenet161.tv_in1k": (32, (192, 384, 1056, 2208)),
    "digits_usps": (28, (32, 48, 100, 100)),
    "digits_svhn": (32, (64, 128, 3072, 2048)),
    "vit_small_patch14_dinov2.lvd142m": (42, (384,) * 4),
    "swin_tiny_patch4_window7_224": (64, (96, 192, 384, 768)),
    "convnext_atto": (32, (40, 80, 160, 320)),
    "efficientnet_b0": (32, (24, 40, 112, 1280)),
}


@pytest.mark.slow
def test_every_backbone_gives_four_taps_for_both_streams():
    built = 0
    for name, (crop, channels) in BACKBONES.items():
        backbone = build_backbone(name, None, crop)
        for modality, planes in (("rgb", 3), ("flow", 10)):
            network = TSN(backbone, modality, 5, 7, bottleneck=False).eval()
            logits, taps = network(torch.zeros(1, 2, planes, crop, crop, dtype=torch.uint8))
            assert logits.shape == (1, 7), name
            assert [tap.shape for tap in taps] == [(1, 2, width) for width in channels], name
        built += 1
    assert built == 12


def test_a_transformers_taps_are_its_quarters_at_any_size(tmp_path):
    whole = timm.create_model("vit_tiny_patch16_224", dynamic_img_size=True).eval()
    save_file(whole.state_dict(), tmp_path / "vit.safetensors")
    network = build_backbone("vit_tiny_patch16_224", str(tmp_path / "vit.safetensors"), 64).network
    x = torch.randn(2, 3, 64, 64)
    inner = whole.forward_intermediates(
        x, [2, 5, 8], return_prefix_tokens=True, output_fmt="NLC", intermediates_only=True
    )
    expected = [torch.cat(tokens, 1).mean(1) for tokens in inner]
    torch.testing.assert_close(network(x), [*expected, whole.forward_features(x)[:, 0]])


def test_a_network_from_a_file_has_the_shapes_that_loading_a_model_builds(tmp_path):
    name, file = "swin_tiny_patch4_window7_224", tmp_path / "swin.safetensors"
    save_file(timm.create_model(name).state_dict(), file)
    ours, rebuilt = (build_backbone(name, weights, 160).network for weights in (str(file), None))
    assert not rebuilt.load_state_dict(ours.state_dict()).missing_keys


def test_frozen_stages_end_at_their_tap():
    network = TSN(build_backbone("resnet18", None, 32), "flow", 5, 2)
    network.freeze(3, 32)
    parts = {n.split(".")[1] for n, p in network.backbone.named_parameters() if p.requires_grad}
    assert parts == {"layer4"} and network.backbone.training


def test_partial_bn_survives_switching_modes():
    network = TSN(build_backbone("resnet18", None, 32), "rgb", 1, 2, partial_bn=True).eval().train()
    network(PIXELS[None, ..., :32, :32]).logits.sum().backward()
    layers = [module for module in network.modules() if isinstance(module, nn.BatchNorm2d)]
    only_first = [True] + [False] * 19
    assert [bool(layer.running_mean.any()) for layer in layers] == only_first
    assert [layer.weight.grad is not None for layer in layers] == only_first


@pytest.fixture
def served(tmp_path, monkeypatch, peer_file):
    """The default weights' archive, on a loopback server."""
    archive = tmp_path / "weights.zip"
    with zipfile.ZipFile(archive, "w") as file:
        file.write(peer_file, peer_file.name)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        url = f"http://127.0.0.1:{server.server_port}/weights.zip"
        monkeypatch.setattr(bninception_weights, "URL", url)
        sha1 = hashlib.sha1(peer_file.read_bytes()).hexdigest()
        monkeypatch.setattr(bninception_weights, "SHA1", sha1)
        monkeypatch.setenv("TSDA_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield archive
        server.shutdown()


def test_the_default_weights_are_downloaded_once(served, peer):
    for _ in range(2):
        network = build_backbone("bninception", "imagenet", 224).network
        assert torch.equal(first_convolution(network).weight, first_convolution(peer).weight)
        served.unlink(missing_ok=True)


@pytest.mark.parametrize("fault", ["cannot download", "wrong checksum"])
def test_a_failed_download_says_what_to_do(served, tmp_path, monkeypatch, fault):
    if fault == "cannot download":
        served.unlink()
    else:
        monkeypatch.setattr(bninception_weights, "SHA1", "0" * 40)
    place = tmp_path / "cache" / "weights" / bninception_weights.FILE_NAME
    with pytest.raises(InputError, match=f"{fault}.*weights.zip.*{re.escape(str(place))}"):
        build_backbone("bninception", "imagenet", 224)
    assert not place.exists()


@pytest.mark.parametrize("name", ["resnet50", "resnet50.a1_in1k"])
def test_without_a_network_the_advice_names_a_real_repository(name, monkeypatch):
    def offline(*arguments, **options):
        raise OSError("no connection")

    monkeypatch.setattr(timm, "create_model", offline)
    with pytest.raises(InputError, match=re.escape("huggingface.co/timm/resnet50.a1_in1k and")):
        build_backbone(name, "imagenet", 224)
