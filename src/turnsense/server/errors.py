"""Convert exceptions to JSON error responses, without logging request content."""

import logging
import traceback

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from turnsense.errors import InputError, TurnsenseError
from turnsense.server.schemas import ErrorResponse

logger = logging.getLogger("turnsense.server")

# Not http.HTTPStatus, whose names change with Python's version.
_STATUS_NAMES = {
    400: "bad_request",
    401: "not_authenticated",
    403: "forbidden",
    404: "not_found",
    405: "method_not_allowed",
    408: "timeout",
    409: "conflict",
    413: "too_large",
    422: "invalid_input",
    429: "too_many",
    500: "server_error",
    503: "unavailable",
}


class ApiError(TurnsenseError):
    """Raised in a route to respond with the HTTP `status` and `message`."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    def to_response(self) -> ErrorResponse:
        return ErrorResponse(_STATUS_NAMES.get(self.status, "error"), str(self))


def convert_to_api_error(error: Exception) -> ApiError:
    if isinstance(error, ApiError):
        return error
    if isinstance(error, TurnsenseError):
        return ApiError(422 if isinstance(error, InputError) else 409, str(error))
    if isinstance(error, HTTPException):
        return ApiError(error.status_code, f"{error.detail}. /docs lists the routes.")
    if isinstance(error, RequestValidationError):
        messages = (f"{'.'.join(map(str, detail['loc']))}: {detail['msg']}." for detail in error.errors())
        return ApiError(422, " ".join(messages))
    # An exception's message may quote a transcript, so only its type and traceback are logged.
    error_name = getattr(error, "sqlite_errorname", type(error).__name__)
    logger.error(
        "A request failed with %s at:\n%s", error_name, "".join(traceback.format_tb(error.__traceback__))
    )
    return ApiError(500, "Internal server error. The server's log has the traceback.")
