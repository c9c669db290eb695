"""End-to-end task suites for any agent command. `python -m benchmarks.tasks --help` lists them."""
