"""The functions that a script can call, one module for each subject. `catalog` collects them."""
