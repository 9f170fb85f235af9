"""How many of a model's labels stay the same when its clips are encoded again at other rates."""

import argparse
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import imageio_ffmpeg
from hardware import describe_hardware

import tsda
from tsda.datasets.listing import list_entries
from tsda.ranks import usable_cores

# A slow camera's frames are padded to 30 a second; a fast one's are repeated, or interpolated.
FILTERS = {
    **{f"{fps} fps": f"fps={fps}" for fps in (5, 8, 12.5, 15)},
    **{f"{fps} fps, repeated": f"fps={fps},fps=30" for fps in (5, 8, 12.5, 15)},
    **{f"{fps} fps": f"minterpolate=fps={fps}" for fps in (50, 60)},
    **{f"{fps} fps, repeated": f"fps={fps}" for fps in (50, 60)},
}


def encoded(video: Path, how: str, out: Path) -> Path:
    if not out.exists():
        out.parent.mkdir(parents=True, exist_ok=True)
        aside = out.with_name(f".{out.name}")
        command = [imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", "-y", "-i", str(video)]
        subprocess.run([*command, "-vf", how, "-preset", "veryfast", str(aside)], check=True)
        aside.replace(out)
    return out


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", nargs="+", metavar="MODEL=CLIPS")
    parser.add_argument("--work-dir", type=Path, default=Path("work_dirs/frame_rates"))
    args = parser.parse_args()
    print(f"Labels that are as at the original rate, on {describe_hardware()}")
    for model, _, clips in (pair.partition("=") for pair in args.pairs):
        predictor = tsda.load(model, closed_set=True)
        videos = [entry.path for entry in list_entries(Path(clips))]
        original = [own.label for own in predictor.predict_all(*videos).require_all()]
        for name, how in FILTERS.items():
            folder = args.work_dir / Path(clips).name / name
            outputs = [folder / f"{number}.mp4" for number in range(len(videos))]
            with ThreadPoolExecutor(usable_cores()) as pool:
                copies = list(pool.map(encoded, videos, [how] * len(videos), outputs))
            labels = [own.label for own in predictor.predict_all(*copies).require_all()]
            same = sum(a == b for a, b in zip(original, labels, strict=True))
            share = f"{same} of {len(videos)} ({same / len(videos):.1%})"
            print(f"{Path(clips).name}, {name}: {share}", flush=True)


if __name__ == "__main__":
    main()
