"""The same as `tsda test`."""

import sys

from tsda.cli import main

if __name__ == "__main__":
    sys.exit(main(["test", *sys.argv[1:]]))
