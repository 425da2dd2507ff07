"""Compile errors and lint warnings that point at the user's own line."""
