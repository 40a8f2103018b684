"""The built-in probes, judges, conditions and experiments.

A wheel holds the four folders here. In a checkout they are at the top level, so the root joins the search path.
"""

from pathlib import Path

_root = Path(__file__).resolve().parents[2]
if (_root / "pyproject.toml").is_file() and not (Path(__file__).parent / "probes").is_dir():
    __path__.append(str(_root))
