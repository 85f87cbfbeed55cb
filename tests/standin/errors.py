"""Errors in the service's style, and its documented limits."""

MAX_REQUEST_BYTES = 10 * 1024 * 1024
MAX_ELEMENTS = 5000
PAGE_SIZE = 1000
MAX_PIXEL_BYTES = 48 * 1024 * 1024
MAX_TILE_BYTES = 80 * 1024 * 1024
MAX_GRID_SIDE = 32768
MAX_PIXEL_BANDS = 1024
MAX_COMPONENT_SIZE = 1024
MAX_KERNEL_SIDE = 512
EXPORT_SCALE = 1000
EXPORT_MAX_PIXELS = 100_000_000

STATUS = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}


class ServiceError(Exception):
    """What the client sees as an EEException."""

    def __init__(self, message, code=400):
        super().__init__(message)
        self.code = code

    def body(self):
        return {"error": {"code": self.code, "message": str(self), "status": STATUS[self.code]}}


class Invalid(ServiceError):
    """Raised inside an algorithm, whose name is put in front of the message."""


class NotModelled(ServiceError):
    """The real service may well accept this."""

    def __init__(self, what):
        super().__init__(f"The stand-in does not model {what}.")


def require(condition, message):
    if not condition:
        raise Invalid(message)
