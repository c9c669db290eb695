"""Adapters for public benchmarks. `python -m benchmarks.tasks.public --help` has the credits."""
