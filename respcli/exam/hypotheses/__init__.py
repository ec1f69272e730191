"""Accounts of a record, honest or not, each as a likelihood ratio."""
