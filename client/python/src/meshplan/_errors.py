"""The exceptions, and how the server's statuses become them."""

import grpc
from google.protobuf.message import DecodeError

from meshplan.v1 import status_pb2


class MeshplanError(Exception):
    """A failed call.

    `field` is the request field, launch flag or file key at fault, if any, and `code` is the name
    of the gRPC status.
    """

    code = "UNKNOWN"

    def __init__(self, message: str, field: str = "") -> None:
        super().__init__(message)
        self.field = field


class BadInputError(MeshplanError, ValueError):
    """The input is wrong, or the layout is illegal."""

    code = "INVALID_ARGUMENT"


class NotSupportedError(MeshplanError):
    """meshplan cannot model this."""

    code = "UNIMPLEMENTED"


class UnavailableError(MeshplanError):
    """No server could be reached or started, or all stayed busy."""

    code = "UNAVAILABLE"


class DeadlineExceededError(MeshplanError, TimeoutError):
    """The call took longer than its timeout."""

    code = "DEADLINE_EXCEEDED"


class AuthenticationError(MeshplanError):
    """The server refused the token."""

    code = "UNAUTHENTICATED"


class NothingFitsError(MeshplanError):
    """The best plan was asked of a search that found none."""

    code = "OK"


_BY_CODE: dict[str, type[MeshplanError]] = {
    "INVALID_ARGUMENT": BadInputError,
    "UNIMPLEMENTED": NotSupportedError,
    "UNAVAILABLE": UnavailableError,
    "RESOURCE_EXHAUSTED": UnavailableError,
    "DEADLINE_EXCEEDED": DeadlineExceededError,
    "UNAUTHENTICATED": AuthenticationError,
    "PERMISSION_DENIED": AuthenticationError,
}


def bad_input(field: str, cause: str) -> BadInputError:
    return BadInputError(f"{field}: {cause}", field)


def from_status(code: str, message: str, field: str) -> MeshplanError:
    error = _BY_CODE.get(code, MeshplanError)(message, field)
    error.code = code
    return error


def from_rpc_error(error: grpc.RpcError) -> MeshplanError:
    return from_status(error.code().name, error.details() or "", _field_at_fault(error))


def _field_at_fault(error: grpc.RpcError) -> str:
    status = dict(tuple(error.trailing_metadata() or ())).get("grpc-status-details-bin", b"")
    try:
        for detail in status_pb2.RpcStatus.FromString(status).details:
            if detail.type_url.endswith("BadRequest"):
                for violation in status_pb2.BadRequest.FromString(detail.value).field_violations:
                    return violation.field
    except DecodeError:
        pass  # a proxy's details; the status still says what happened
    return ""
