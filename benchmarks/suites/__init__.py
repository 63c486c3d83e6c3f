"""Each suite is a function that takes a `Report` and a number of rounds."""
