"""From tables to responses: roles, values and attempts."""
