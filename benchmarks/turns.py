"""Times of launches that are to be compared."""

import random
import statistics
import time


def in_turns(gpu, launches, rounds):
    """Median seconds of each on a cold cache. Every round takes them in a new order."""
    samples, draw = [[] for _ in launches], random.Random(0)
    for _ in range(rounds):
        for at in draw.sample(range(len(launches)), len(launches)):
            samples[at].append(seconds := gpu.timer.time_cold(launches[at]))
            time.sleep(seconds)  # half idle keeps the card under its power limit
    return [statistics.median(each) for each in samples]
