"""Marks and classical item analysis: for each sitting, item, option, pool and term."""

from respcli.quiz.marks.marking import Marks, marks

__all__ = ["Marks", "marks"]
