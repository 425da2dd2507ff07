"""Diagrams for the lessons: drawing code that would only be in a reader's way."""
