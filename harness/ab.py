"""`python -m harness.ab` is `harness ab`."""

import sys

from harness.cli.main import main

if __name__ == "__main__":
    main(["ab", *sys.argv[1:]], prog_name="harness")
