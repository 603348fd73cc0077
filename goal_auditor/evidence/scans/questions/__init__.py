"""One module for each question. Each has a `KIND`, its `ADVICE`, and `ask`."""
