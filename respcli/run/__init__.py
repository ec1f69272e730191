"""Every stage of a quiz or an exam in one call."""
