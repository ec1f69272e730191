"""The method of Qian et al. (2016), and the literature's statistics."""
