import time

TIMEOUT_SECONDS = 120


def wait_until(predicate):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not predicate():
        assert time.monotonic() < deadline, f"the predicate is still false after {TIMEOUT_SECONDS} seconds"
        time.sleep(0.005)
