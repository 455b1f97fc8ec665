"""The pmc-diff command.

report.py reads a file, sides.py joins those of one side, and compare.py pairs the paths of both.
noise.py and functions.py tell which changes are real. summary.py chooses what to show, text.py and
page.py write it, and gate.py applies the threshold. baselines.py does all but the writing for
baseline files.
"""
