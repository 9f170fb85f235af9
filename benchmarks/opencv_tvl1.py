"""Time OpenCV's DualTVL1 on one pair per request. `flow.py` starts this, with its own cv2."""

import pickle
import sys
import time

import cv2


def main() -> None:
    cv2.setNumThreads(1)
    solver = cv2.optflow.DualTVL1OpticalFlow_create()  # type: ignore[attr-defined]
    while pair := pickle.load(sys.stdin.buffer):
        start = time.perf_counter()
        flow = solver.calc(*pair, None)
        pickle.dump((flow, time.perf_counter() - start), sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
