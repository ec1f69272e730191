"""One reader for each quiz or exam platform."""
