"""From evidence to findings: error control, groups and monitoring."""
