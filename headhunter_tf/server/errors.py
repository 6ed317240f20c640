"""The error that becomes an HTTP response."""


class RequestError(Exception):
    """`message` is sent to the client, so it must name no path or address of the server's environment."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
