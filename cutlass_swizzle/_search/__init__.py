"""Ranking orders and whole configurations."""
