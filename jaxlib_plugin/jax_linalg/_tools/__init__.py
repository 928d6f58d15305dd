"""`explain`, the command line, and the sample calls that they and the tests share."""
