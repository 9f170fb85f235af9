"""`python -m tsda`, and `torchrun -m tsda`."""

import sys

from tsda.cli import main

if __name__ == "__main__":
    sys.exit(main())
