"""The same as `tsda extract-flow`."""

import sys

from tsda.cli import main

if __name__ == "__main__":
    sys.exit(main(["extract-flow", *sys.argv[1:]]))
