"""Install beside a hosted notebook's packages, and run the tests there.

    python -m benchmarks.hosted kaggle|colab [--python PATH] [--keep FOLDER] [TEST ...]

The status is 1 if the install replaces a package, or a test fails. Colab's versions are from
github.com/googlecolab/backend-info. Of Kaggle's, the first five are its own, and the rest are our
lower bounds.
"""

import argparse
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.installs import ROOT
from benchmarks.processes import run

_BOTH = (
    "lightgbm==4.6.0 matplotlib==3.10.0 requests==2.32.4 rich==13.9.4 scikit-learn==1.6.1 "
    "polars==1.35.2 ipython==7.34.0 ipykernel==6.17.1"
)
HOSTS = {
    "kaggle": (
        "python3.12",
        "numpy==2.0.2 scipy==1.16.3 numba==0.60.0 duckdb==1.3.2 pandas==2.2.2 pyarrow==18.1.0 "
        "click==8.2.1 filelock==3.20.0 pydantic==2.12.3 threadpoolctl==3.6.0 optuna==4.5.0 "
        "distributed==2026.1.1",
    ),
    "colab": (
        "python3.13",
        "numpy==2.1.3 scipy==1.16.3 numba==0.61.2 duckdb==1.3.2 pandas==2.2.3 pyarrow==23.0.1 "
        "click==8.5.0 filelock==4.2.4 pydantic==2.14.1 threadpoolctl==3.7.0 distributed==2026.8.0",
    ),
}
_TEST_TOOLS = (
    "graphql-core hypothesis nbclient openapi-schema-validator optuna pytest pytest-xdist "
    "selenium xlsxwriter"
)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("host", choices=HOSTS)
    parser.add_argument("tests", nargs="*")
    parser.add_argument("--python", help="by default, the host's version on the PATH")
    parser.add_argument("--keep", type=Path, help="make the environment here, once")
    options = parser.parse_intermixed_args()
    interpreter, pins = HOSTS[options.host]
    with TemporaryDirectory() as scratch:
        python = (options.keep or Path(scratch)) / "bin" / "python"
        run(options.python or interpreter, "-m", "venv", python.parents[1])
        run(python, "-m", "pip", "install", *f"{pins} {_BOTH} {_TEST_TOOLS}".split())
        before = set(run(python, "-m", "pip", "freeze", "--exclude-editable").printed.split())
        run(python, "-m", "pip", "install", "-e", ROOT)
        after = set(run(python, "-m", "pip", "freeze", "--exclude-editable").printed.split())
        print("Added:", *sorted(after - before), "\nReplaced:", *sorted(before - after), flush=True)
        tests = subprocess.run([python, "-m", "pytest", "-q", "-n", "2", *options.tests], cwd=ROOT)
    return int(bool(before - after or tests.returncode))


if __name__ == "__main__":
    sys.exit(main())
