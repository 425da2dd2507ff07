"""The course: the lessons' helpers, the exercises, marking, the benchmark and the command."""
