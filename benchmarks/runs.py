"""Compiling in the background, so that a benchmark can time what is ready meanwhile."""

import os
from concurrent.futures import ThreadPoolExecutor, wait
from typing import ClassVar

from cutlass_swizzle._profiler import build, candidates


class Compilers:
    _started: ClassVar = {}

    def __init__(self):
        self._pool = ThreadPoolExecutor(os.cpu_count(), initializer=os.nice, initargs=(10,))

    def start(self, contests):
        """A future for each distinct kernel, with one of its configurations."""
        own = {}
        for contest, sources in zip(contests, candidates.sources_of(contests), strict=True):
            for entrant, source in zip(contest.entrants, sources, strict=True):
                if source:
                    if source.text not in self._started:
                        arguments = (source, 90)
                        future = self._pool.submit(build.compile_source, *arguments)
                        self._started[source.text] = future
                    own[self._started[source.text]] = entrant.config
        return own

    def stop(self):
        self._pool.shutdown(wait=False, cancel_futures=True)


def wait_for(started, seconds):
    """Prints each kernel that was refused."""
    done, _ = wait(started, max(0, seconds))
    refused = [future for future in done if future.exception()]
    for future in refused:
        config = started[future].model_dump(exclude_defaults=True)
        print(config, str(future.exception())[:350], flush=True)


def only_built(contests):
    def is_built(source):
        future = source and Compilers._started.get(source.text)
        return source is None or bool(future and future.done() and not future.exception())

    sources = candidates.sources_of(contests)
    built = {source for source in set().union(*sources) if is_built(source)}
    return [
        candidates.ProfileCase(problem, [e for e, s in zip(taking, row, strict=True) if s in built])
        for (problem, taking), row in zip(contests, sources, strict=True)
    ]
