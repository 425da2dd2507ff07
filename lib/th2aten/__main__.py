"""`python -m th2aten`: the same as the `th2aten` command."""

from th2aten_course.cli import app

if __name__ == "__main__":
    app(prog_name="th2aten")
