"""Planners: each fills in the arguments of one kind of operator by short, constrained queries."""
