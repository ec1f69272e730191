"""Which responses can show what, and why not."""
