"""Training steps on a GPU with recorded passes, against the same steps without them."""

import argparse
import json

from hardware import describe_hardware
from timing import epoch_seconds, prepared

from tsda.apis.options import configured, resolved
from tsda.config import PaperConfig

STEPS = 100  # In an epoch.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("target")
    parser.add_argument("--config", default="can_office31", help="a name in configs/")
    args = parser.parse_args()
    options = {"device": "cuda", "model.pretrained": None, "epochs": 4, "stage1": 1}
    config, kind = resolved(
        configured(args.config, options, source=args.source, target=args.target)
    )
    assert isinstance(config, PaperConfig)
    sizes = {"epoch_size": STEPS * config.batch_size // 2, "gpu_epoch_size": None}
    _, loop = prepared(config.model_copy(update=sizes), kind)

    def milliseconds(epoch: int) -> float:
        """For a step. The first of two epochs starts everything up."""
        epoch_seconds(loop, epoch)
        return 1000 * epoch_seconds(loop, epoch + 1) / STEPS

    replayed = milliseconds(1)
    for stream in loop.streams:
        stream.replayer = None
    plain = milliseconds(3)
    print(f"{args.config} on {describe_hardware()}, {loop.streams[0].runtime}")
    print(json.dumps({"replayed_ms": replayed, "plain_ms": plain, "ratio": plain / replayed}))


if __name__ == "__main__":
    main()
