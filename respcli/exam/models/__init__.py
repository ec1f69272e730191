"""Models of scores and times, and what they say of each person."""
