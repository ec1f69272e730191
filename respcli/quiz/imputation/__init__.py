"""Multiple imputation of outlying times."""
