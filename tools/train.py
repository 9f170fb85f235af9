"""The same as `tsda train`."""

import sys

from tsda.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
