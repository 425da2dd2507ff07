"""The benchmark of the five ops: its cases, and the sweep over sizes."""
