"""Where the lessons and recordings are: in the package, or beside lib/ in a checkout."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
NOTEBOOKS = (PACKAGE if (PACKAGE / "notebooks").is_dir() else PACKAGE.parents[1]) / "notebooks"
RECORDED = NOTEBOOKS / "recorded"
