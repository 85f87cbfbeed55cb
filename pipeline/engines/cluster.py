"""Send blocks to a dask.distributed cluster."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager

from features.errors import InputError, ServiceError
from features.local.windows import Block
from features.parallel import map_threads
from pipeline.engines.base import BlockClassifier, Rasters, Workers

CONNECT_SECONDS = 20
NO_WORKER_SECONDS = 120
BLOCKS_IN_FLIGHT_PER_THREAD = 2


def _classify_on_one_thread(classifier: BlockClassifier, window: Block) -> Rasters:
    [rasters] = map_threads(classifier, [window], threads=1)
    return rasters


@contextmanager
def on_cluster(address: str, classifier: BlockClassifier) -> Iterator[Workers]:
    """Yields a stand-in for `classifier` that works remotely, and how many calls to it keep the cluster busy."""
    try:
        import distributed
    except ImportError:
        raise InputError("compute.cluster needs Dask. Install cropmap with its extra: cropmap[cluster].") from None

    def wait_for_a_worker() -> None:
        try:
            client.wait_for_workers(1, timeout=NO_WORKER_SECONDS)
        except TimeoutError:
            raise ServiceError(
                f"The cluster at {address} has no workers. Start some, and run again to go on."
            ) from None

    def classify(window: Block) -> Rasters:
        try:
            block = client.submit(_classify_on_one_thread, shared, window, pure=False)
            while True:
                try:
                    return block.result(timeout=NO_WORKER_SECONDS)
                except TimeoutError:
                    wait_for_a_worker()
        except (distributed.KilledWorker, distributed.CancelledError, ConnectionError, ImportError) as error:
            raise ServiceError(
                f"The cluster at {address} could not finish a block ({error}). Workers need this version of cropmap, "
                "the imagery at the same path, and about 400 MB a thread. Run again to go on from the last block."
            ) from None

    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise ServiceError(f"No Dask scheduler answers at {address}. Start one, or correct compute.cluster.") from None
    with client:
        wait_for_a_worker()
        # Unlike scattered data, a task's result is made again when the worker that held it dies.
        shared = client.submit(pickle.loads, pickle.dumps(classifier), pure=False)
        yield classify, BLOCKS_IN_FLIGHT_PER_THREAD * sum(client.nthreads().values())
