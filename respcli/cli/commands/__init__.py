"""One module a command: each parses options, calls the library and writes."""
