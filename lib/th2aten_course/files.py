"""Where the lessons and recordings are: in the package, or beside lib/ in a checkout."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
NOTEBOOKS = (PACKAGE if (PACKAGE / "notebooks").is_dir() else PACKAGE.parents[1]) / "notebooks"
RECORDED = NOTEBOOKS / "recorded"
BACKUPS = "before-upgrade"  # the subfolder in which `th2aten upgrade` keeps the old files
