"""Response order deviation, imputation and the two mixed models (Liu et al., 2021)."""
