"""Distributes a search's trials to workers, over keras-tuner's protocol and by its environment variables.

keras-tuner's own chief waits indefinitely for a dead worker. Here workers send heartbeats while they train.
"""

import contextlib
import math
import os
import threading
import time
from collections.abc import Iterator
from concurrent import futures
from typing import Any

import grpc
import keras_tuner
from absl import logging
from keras_tuner.src import protos
from keras_tuner.src.distribute import oracle_chief

from headhunter_tf.errors import HeadhunterError


class _Servicer(oracle_chief.OracleServicer):
    def __init__(self, oracle: keras_tuner.Oracle) -> None:
        super().__init__(oracle)
        self.heartbeat_times: dict[str, float] = {}

    def CreateTrial(self, request: Any, context: Any) -> Any:
        self.heartbeat_times[request.tuner_id] = time.monotonic()
        return super().CreateTrial(request, context)

    def GetTrial(self, request: Any, context: Any) -> Any:
        for worker, trial in self.oracle.ongoing_trials.items():
            if trial.trial_id == request.trial_id:
                self.heartbeat_times[worker] = time.monotonic()
        return super().GetTrial(request, context)

    def is_done(self, timeout: float) -> bool:
        """Fails the trials of timed-out workers, and returns whether all other workers have been told to stop."""
        for worker in [*self.oracle.tuner_ids]:
            if time.monotonic() - self.heartbeat_times.get(worker, 0) > timeout:
                logging.warning("Worker %s timed out", worker)
                self.oracle.tuner_ids.discard(worker)
                if trial := self.oracle.ongoing_trials.get(worker):
                    trial.status, trial.message = "FAILED", f"worker {worker} timed out"
                    self.oracle.end_trial(trial)
        exhausted = self.stop_triggered or len(self.oracle.end_order) >= (self.oracle.max_trials or math.inf)
        return exhausted and not self.oracle.ongoing_trials and not self.oracle.tuner_ids


def serve_oracle(oracle: keras_tuner.Oracle, worker_timeout: float) -> None:
    """Returns when the search is stopped."""
    address = f"{os.environ['KERASTUNER_ORACLE_IP']}:{os.environ['KERASTUNER_ORACLE_PORT']}"
    servicer = _Servicer(oracle)
    # The oracle is not thread-safe, so one thread runs both the workers' calls and our checks.
    with futures.ThreadPoolExecutor(max_workers=1) as thread:
        server = grpc.server(thread, options=[("grpc.so_reuseport", 0)])
        protos.get_service_grpc().add_OracleServicer_to_server(servicer, server)
        try:
            server.add_insecure_port(address)
        except RuntimeError as error:
            raise HeadhunterError(f"the chief cannot listen at {address}") from error
        server.start()
        logging.info("Waiting for workers at %s", address)
        try:
            while not thread.submit(servicer.is_done, worker_timeout).result():
                time.sleep(0.5)
        finally:
            server.stop(grace=5).wait()


@contextlib.contextmanager
def send_heartbeats(oracle: Any, trial_id: str, worker_timeout: float) -> Iterator[None]:
    """Queries the chief for `trial_id` five times per `worker_timeout`, which it counts as a heartbeat."""
    stopped = threading.Event()

    def run_heartbeat_loop() -> None:
        while not stopped.wait(worker_timeout / 5):
            with contextlib.suppress(grpc.RpcError):
                oracle.get_trial(trial_id)

    threading.Thread(target=run_heartbeat_loop, daemon=True).start()
    try:
        yield
    finally:
        stopped.set()
