"""What each epoch of each stream came to: as a file, a log line and TensorBoard's scalars."""

import json
from pathlib import Path
from typing import Any

from tsda.evaluation.curves import RECORDS_NAME, curves
from tsda.files import write_text


def write_records(folder: Path, records: list[dict[str, Any]], tensorboard: bool) -> None:
    write_text(folder / RECORDS_NAME, "".join(json.dumps(record) + "\n" for record in records))
    if tensorboard:
        from torch.utils.tensorboard import SummaryWriter

        earlier = list((folder / "tensorboard").glob("events.out.tfevents.*"))
        with SummaryWriter(folder / "tensorboard", purge_step=0) as writer:
            for group, lines in curves(records).items():
                for name, points in lines.items():
                    for epoch, value in points.items():
                        writer.add_scalar(f"{group}/{name}", value, epoch)
        for file in earlier:
            file.unlink()


def describe_record(record: dict[str, Any], epochs: int) -> str:
    parts = [f"epoch {record['epoch']}/{epochs} {record['stream']:4}"]
    parts += [f"{name} loss {value:.3f}" for name, value in record["losses"].items()]
    if record["source_accuracy"] is not None:
        parts.append(f"source accuracy {record['source_accuracy']:.1f}")
    for name, values in record["method"].items():
        parts.append(f"{name} " + " ".join(f"{value:.2f}" for value in values))
    if record["css"] or record["dss"]:
        largest = sorted(record["class_shares"].items(), key=lambda item: -item[1])
        shares = ", ".join(f"{name} {share:.0%}" for name, share in largest[:6])
        parts.append(f"CSS {record['css']} ({shares})  DSS {record['dss']}")
    return "  ".join(parts)
