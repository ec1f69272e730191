"""JAX set-up, NumPyro runs and convergence."""
