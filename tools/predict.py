"""The same as `tsda predict`."""

import sys

from tsda.cli import main

if __name__ == "__main__":
    sys.exit(main(["predict", *sys.argv[1:]]))
