"""What honest candidates' records look like: the null of every test."""
