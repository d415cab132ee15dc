"""Which side of a canary answers a request."""

import hashlib
import random

import msgspec

from app.registry.lookup import Canary


class _WithIds(msgspec.Struct):
    ids: list[msgspec.Raw] | str | None = None


class _Envelope(_WithIds):
    params: _WithIds | None = None
    parameters: _WithIds | None = None


_decode = msgspec.json.Decoder(_Envelope).decode


def first_id(document: bytes) -> str | None:
    """On any protocol, without building the rows. A faulty body is left for its protocol to refuse."""
    try:
        envelope = _decode(document)
        ids = next(
            (own.ids for own in (envelope, envelope.params, envelope.parameters) if own and own.ids), None
        )
        return msgspec.json.decode(ids[0], type=str) if isinstance(ids, list) else ids
    except (ValueError, RecursionError):
        return None


def goes_to_canary(name: str, canary: Canary, record_id: str | None) -> bool:
    """An id that goes to it at one share does at any greater one. The next canary gets other ids."""
    if record_id is None:
        return random.random() < canary.share
    digest = hashlib.blake2b(f"{name}@{canary.version}/{record_id}".encode(), digest_size=8).digest()
    return int.from_bytes(digest) < canary.share * 2**64
