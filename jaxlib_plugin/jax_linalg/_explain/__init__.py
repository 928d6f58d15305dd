"""`explain` and `compare`, which tell users what the plugin does for their own program.

explain.py          the public function; explained_calls.py lowers the program for it
survey.py           adds up what the plugin runs, and what it leaves to XLA
diagnosis.py        finds why no region holds a step
wording.py          puts each reason in plain words, with advice
explanation.py      the result, which report.py prints

compare.py          the public function
comparison.py       its result, and how that prints
"""
