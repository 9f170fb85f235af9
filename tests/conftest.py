import subprocess
from pathlib import Path

import footage
import imageio_ffmpeg
import pytest
from helpers import make_domain, make_pictures, make_scenes, train_recipe
from hypothesis import settings

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    """No test touches the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        folder = tmp_path_factory.mktemp("cache")
        patch.setenv("TSDA_CACHE", str(folder))
        yield folder


@pytest.fixture(scope="module", autouse=True)
def no_figures(request):
    """Drawing takes a second a run, so only a module with the mark `figures` has it."""
    with pytest.MonkeyPatch.context() as patch:
        if not request.node.get_closest_marker("figures"):
            patch.setattr("tsda.runs.plots.line_chart", lambda lines: "")
            patch.setattr("tsda.runs.plots.domain_maps", lambda sample, classes: [])
            patch.setattr("tsda.runs.survey._mapped", lambda points: [])
        yield


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs real data in ../shared/data, which is not part of the repository")
    return SHARED


@pytest.fixture(scope="session")
def domains(tmp_path_factory):
    """A source and a target folder of tiny videos. Tests must not change them."""
    root = tmp_path_factory.mktemp("domains")
    return make_domain(root / "source", 4, seed=0), make_domain(root / "target", 3, seed=1)


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """The same for our own recipes: an actor before a fixed camera."""
    root = tmp_path_factory.mktemp("scenes")
    return make_scenes(root / "source", 4, 0), make_scenes(root / "target", 6, 1, brightness=0.8)


@pytest.fixture(scope="session")
def adapted(scenes, tmp_path_factory):
    """The model file of a finished run of a recipe."""
    return train_recipe(*scenes, tmp_path_factory.mktemp("adapted"))


@pytest.fixture(scope="session")
def pictures(tmp_path_factory):
    """The same for images."""
    root = tmp_path_factory.mktemp("pictures")
    return make_pictures(root / "source", 4, seed=0), make_pictures(root / "target", 3, seed=1)


@pytest.fixture
def ffmpeg(tmp_path):
    """Runs ffmpeg in the test's folder; PATTERN stands for 50 frames of a test pattern."""

    def run(line):
        line = line.replace("PATTERN", "-f lavfi -i testsrc2=s=96x64:r=25:d=2")
        command = [imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", "-y", *line.split()]
        subprocess.run(command, cwd=tmp_path, check=True)
        return tmp_path / command[-1]

    return run


@pytest.fixture(scope="session")
def watched(tmp_path_factory):
    """A folder with `clips`, `recordings`, and the `run` that has adapted the one to the other."""
    root = tmp_path_factory.mktemp("watched")
    footage.write_recordings(root / "recordings", footage.SCRIPT, footage.SCRIPT[::-1], [(None, 3)])
    source = footage.write_clips(root / "clips")
    train_recipe(source, None, root / "run", recordings=str(root / "recordings"))
    return root
