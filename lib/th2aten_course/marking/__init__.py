"""Marking: from a learner's folder to a mark for each exercise.

submission.py  finds the notebooks in a folder, and reads their code
statements.py  says which names each statement of a notebook reads and sets
answer.py      picks the statements that one answer needs
worker.py      runs those and the exercise's check, in a process that supervisor.py watches
marks.py       turns the outcomes into marks
gradebook.py   adds those to a class's earlier marks, and report.py writes them down
"""
