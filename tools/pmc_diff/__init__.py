"""The pmc-diff command.

report.py reads a file, compare.py pairs the paths of two, summary.py chooses what to show, text.py
and page.py write it, and gate.py applies the threshold. baselines.py does all but the writing for
baseline files.
"""
