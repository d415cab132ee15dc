"""Making and revoking keys. Only a digest is stored: a key is 256 random bits, so a fast hash will do."""

import hashlib
import secrets
from functools import lru_cache

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.access.schemas import KeyOut, KeyRequest, NewKey
from app.access.tables import Key
from app.db.database import Database, announce, lock, now
from app.errors import Problem

TOPIC = "keys"
ACTIVE_KEYS = sa.select(Key).where(Key.revoked_at.is_(None))


@lru_cache(maxsize=64)  # Hashing is a twentieth of a prediction's time.
def digest_of(secret: bytes) -> str:
    return hashlib.sha256(secret).hexdigest()


def create_key(session: Session, request: KeyRequest) -> NewKey:
    secret = f"pf_{secrets.token_urlsafe(32)}"
    key = Key(id=f"key_{secrets.token_hex(8)}", digest=digest_of(secret.encode()), **request.model_dump())
    session.add(key)
    session.flush()
    announce(session, TOPIC)
    return NewKey(key=secret, **KeyOut.model_validate(key).model_dump())


def create_first_key(database: Database) -> NewKey | None:
    """An admin key, unless this database has ever had a key."""
    with database.write() as session:
        lock(session, TOPIC)
        if session.scalar(sa.select(Key.id).limit(1)):
            return None
        return create_key(session, KeyRequest(name="first", scope="admin"))


def revoke_key(session: Session, key_id: str) -> None:
    key = session.scalar(ACTIVE_KEYS.where(Key.id == key_id))
    if key is None:
        raise Problem(404, "no_such_key", f'No key in use has the id "{key_id}". List the keys to find it.')
    key.revoked_at = now()
    announce(session, TOPIC)
