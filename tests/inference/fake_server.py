"""A fake TF Serving on loopback, built on its official protos.

Like the real server, it loads a SavedModel into a session, replays the warm-up requests, and serves Predict
over gRPC and REST. It does not merge requests into batches, or poll for new versions.
"""

import collections
import contextlib
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import grpc
import numpy as np
import tensorflow as tf
import tensorflow_text  # noqa: F401  (registers the text ops, which the real server links)
from grpc import StatusCode
from tensorflow_serving.apis import predict_pb2, prediction_log_pb2, prediction_service_pb2_grpc

from headhunter_tf.inference.client.remote import MAX_REQUEST_QUESTIONS

_MAX_WARMUP_REQUESTS = 1000
_HTTP_STATUSES = {
    StatusCode.INVALID_ARGUMENT: 400,
    StatusCode.FAILED_PRECONDITION: 400,
    StatusCode.NOT_FOUND: 404,
    StatusCode.RESOURCE_EXHAUSTED: 429,
    StatusCode.UNAVAILABLE: 503,
    StatusCode.DEADLINE_EXCEEDED: 504,
}


class RequestError(Exception):
    def __init__(self, code, message):
        super().__init__(message)
        self.code = code


class FakeServer:
    """Serves the highest version under `base_directory` within a `with` block.

    `warmup_count` counts the replayed warm-up requests, and `request_sizes` has the row count of each later request,
    including failed ones. `tls` is a PEM (private key, certificate) pair for gRPC. With `tensor_content`, numeric
    tensors are returned as packed bytes.
    """

    def __init__(self, base_directory, model_name="headhunter", *, tls=None, tensor_content=False):
        self.model_name = model_name
        self.version = max(int(entry.name) for entry in Path(base_directory).iterdir() if entry.name.isdigit())
        self.warmup_count = 0
        self.request_sizes = []
        self._version_directory = Path(base_directory) / str(self.version)
        self._tls = tls
        self._tensor_content = tensor_content
        self._injected_errors = collections.deque()
        self._stopping = threading.Event()

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            self._session = tf.compat.v1.Session(graph=tf.Graph())
            stack.callback(self._session.close)
            with self._session.graph.as_default():
                loaded = tf.compat.v1.saved_model.loader.load(self._session, ["serve"], str(self._version_directory))
            self._signatures = loaded.signature_def
            self._warm_up()
            self.grpc_address = self._start_grpc(stack)
            self.rest_address = self._start_rest(stack)
            stack.callback(self._stopping.set)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def inject_error(self, code, count=1):
        """Fails the next `count` requests with the gRPC status `code`, or over REST with its HTTP status."""
        self._injected_errors.extend([code] * count)

    def block_next_request(self):
        """Blocks the next request until the server stops."""
        self._injected_errors.append(None)

    def _warm_up(self):
        path = self._version_directory / "assets.extra" / "tf_serving_warmup_requests"
        for record in tf.data.TFRecordDataset(str(path)) if path.exists() else ():
            request = prediction_log_pb2.PredictionLog.FromString(record.numpy()).predict_log.request
            self._run_signature(request.model_spec.signature_name, _decode_inputs(request))
            self.warmup_count += 1
        assert self.warmup_count <= _MAX_WARMUP_REQUESTS

    def _run_signature(self, signature_name, inputs):
        name = signature_name or "serving_default"
        if name not in self._signatures:
            raise RequestError(StatusCode.FAILED_PRECONDITION, f'Serving signature key "{name}" not found.')
        signature = self._signatures[name]
        if set(inputs) != set(signature.inputs):
            raise RequestError(StatusCode.INVALID_ARGUMENT, f"Inputs expected: {sorted(signature.inputs)}")
        feeds = {signature.inputs[key].name: value for key, value in inputs.items()}
        try:
            return self._session.run({key: tensor.name for key, tensor in signature.outputs.items()}, feeds)
        except (tf.errors.OpError, ValueError) as error:
            raise RequestError(StatusCode.INVALID_ARGUMENT, str(error)) from error

    def _run_request(self, model_name, signature_name, inputs):
        size = max(map(len, inputs.values()), default=0)
        self.request_sizes.append(size)
        if self._injected_errors:
            code = self._injected_errors.popleft()
            if code is None:
                self._stopping.wait()
            raise RequestError(code or StatusCode.UNAVAILABLE, "injected failure")
        if model_name != self.model_name:
            raise RequestError(StatusCode.NOT_FOUND, f"Servable not found for request: Latest({model_name})")
        if size > MAX_REQUEST_QUESTIONS:
            message = f"Task size {size} is larger than maximum input batch size {MAX_REQUEST_QUESTIONS}"
            raise RequestError(StatusCode.INVALID_ARGUMENT, message)
        return self._run_signature(signature_name, inputs)

    def _start_grpc(self, stack):
        fake_server = self

        class Service(prediction_service_pb2_grpc.PredictionServiceServicer):
            def Predict(self, request, context):
                try:
                    return fake_server._handle_grpc(request)
                except RequestError as error:
                    context.abort(error.code, str(error))

        workers = stack.enter_context(ThreadPoolExecutor(4))
        server = grpc.server(workers, options=[("grpc.max_receive_message_length", -1)])
        prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(Service(), server)
        if self._tls:
            port = server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([self._tls]))
        else:
            port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        stack.callback(lambda: server.stop(None).wait())
        return f"{'grpcs://' if self._tls else ''}127.0.0.1:{port}"

    def _handle_grpc(self, request):
        outputs = self._run_request(request.model_spec.name, request.model_spec.signature_name, _decode_inputs(request))
        response = predict_pb2.PredictResponse(model_spec=request.model_spec)
        response.model_spec.version.value = self.version
        for name, array in outputs.items():
            tensor = response.outputs[name]
            tensor.CopyFrom(tf.make_tensor_proto(array))
            if tensor.tensor_content and not self._tensor_content:
                tensor.ClearField("tensor_content")
                field = {"float32": tensor.float_val, "int32": tensor.int_val}[array.dtype.name]
                field.extend(array.ravel().tolist())
        return response

    def _start_rest(self, stack):
        fake_server = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            # Even a request that it cannot parse gets a status line, as from the real server.
            default_request_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                try:
                    status, response = 200, fake_server._handle_rest(self.path, body)
                except RequestError as error:
                    status, response = _HTTP_STATUSES.get(error.code, 500), {"error": str(error)}
                content = json.dumps(response, default=bytes.decode).encode()
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                self.wfile.write(content)

            def handle(self):
                # A client that timed out has closed the connection.
                with contextlib.suppress(ConnectionError):
                    super().handle()

            def log_message(self, *_):
                pass

        server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        stack.callback(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}"

    def _handle_rest(self, path, body):
        route = re.fullmatch(r"/v1/models/([^/:]+):predict", path)
        try:
            request = json.loads(body)
            rows = request.get("instances")
            columns = {key: [row[key] for row in rows] for key in rows[0]} if rows else request["inputs"]
            inputs = {key: np.array(column, object) for key, column in columns.items()}
            model_name = route[1]
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise RequestError(StatusCode.INVALID_ARGUMENT, f"Malformed request: {error!r}") from error
        arrays = self._run_request(model_name, request.get("signature_name"), inputs)
        outputs = {key: array.tolist() for key, array in arrays.items()}
        if rows:
            entries = zip(*outputs.values(), strict=True)
            return {"predictions": [dict(zip(outputs, entry, strict=True)) for entry in entries]}
        return {"outputs": outputs}


def _decode_inputs(request):
    return {name: tf.make_ndarray(tensor) for name, tensor in request.inputs.items()}
