import time


def wait_until(condition, timeout_seconds=200):
    """Poll `condition`, and return its first truthy value."""
    deadline = time.monotonic() + timeout_seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{condition} was not true within {timeout_seconds} seconds"
        time.sleep(0.05)
    return value
