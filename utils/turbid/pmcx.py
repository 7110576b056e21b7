"""python -m turbid.pmcx script.py [arguments]: runs a script with Turbid under pmcx and pmcxcl."""

import runpy
import sys
from pathlib import Path

from ._run import install_as_pmcx


def main() -> None:
    if len(sys.argv) < 2 or not Path(sys.argv[1]).is_file():
        sys.exit("usage: python -m turbid.pmcx script.py [arguments]")
    install_as_pmcx()
    del sys.argv[0]
    sys.path[0] = str(Path(sys.argv[0]).resolve().parent)  # as `python script.py` has it
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()
