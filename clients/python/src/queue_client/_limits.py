"""The size limits that the API fixes."""

MAX_PARAMS_BYTES = (4 << 20) - 1024  # For a call's parameters: 4 MiB, less the JSON-RPC envelope.
MAX_BATCH_SIZE = 1000  # For the entries that one call sends, takes, renews or finishes.
