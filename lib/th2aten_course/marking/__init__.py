"""Marking: from a learner's folder to a verdict for each exercise.

handin.py      finds the notebooks in a folder, and reads their code
statements.py  says which names each statement of a notebook reads and sets
answer.py      picks the statements that one answer needs
worker.py      runs those and the course's check, in a process that runner.py watches
marks.py       turns the outcomes into marks, which report.py writes down
"""
