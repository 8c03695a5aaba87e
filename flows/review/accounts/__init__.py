"""Accounts with their roles, and who is signed in."""

import hashlib
import secrets
import threading
import unicodedata
from collections.abc import Iterable
from datetime import timedelta

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import Engine, delete, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session, sessionmaker

from expectations.errors import InputError
from flows.review.roles import Role, User
from flows.review.tables import Account, SignIn, now

FIRST_ACCOUNT = "inspector"
LONGEST_NAME = 80  # Room for an e-mail address.
SHORTEST_PASSWORD = 12  # Length is the only rule, and there is no second factor.
SIGNED_IN_FOR = timedelta(hours=12)  # A long shift, but not the next day.


def random_password() -> str:
    return secrets.token_hex(12)


class Accounts:
    def __init__(self, engine: Engine) -> None:
        self._session = sessionmaker(engine)
        self._hasher = PasswordHasher()
        # A hash takes 64 MB, so a flood of sign-ins has to wait in line.
        self._hashing = threading.Semaphore(2)

    def users(self) -> list[User]:
        with self._session() as session:
            return list(map(_as_user, session.scalars(select(Account).order_by(Account.name))))

    def add(self, name: str, password: str, role: Role = "inspector", specs: Iterable[str] = ()) -> None:
        if not (0 < len(canonical(name)) <= LONGEST_NAME and name.isprintable()):
            raise InputError(f"An account's name needs 1 to {LONGEST_NAME} printable characters.")
        account = Account(name=canonical(name), password_hash=self._hash(password), role=role, specs=spec_names(specs))
        try:
            with self._session.begin() as session:
                session.add(account)
        except IntegrityError:
            raise InputError(f'"{name}" has an account. `riskscope user password` gives it a new password.') from None

    def add_first(self) -> str | None:
        """Where nobody could sign in, make an account and return its password."""
        if self.users():
            return None
        password = random_password()
        self.add(FIRST_ACCOUNT, password)
        return password

    def set_password(self, name: str, password: str) -> None:
        """Also signs the account out everywhere."""
        password_hash = self._hash(password)
        with self._session.begin() as session:
            _existing(session, name).password_hash = password_hash
            session.execute(delete(SignIn).filter_by(account=canonical(name)))

    def set_role(self, name: str, role: Role, specs: Iterable[str] = ()) -> None:
        """It holds from the account's next request on."""
        with self._session.begin() as session:
            account = _existing(session, name)
            account.role, account.specs = role, list(spec_names(specs))

    def remove(self, name: str) -> None:
        """Its verdicts, answers and signatures stay, with its name."""
        with self._session.begin() as session:
            session.delete(_existing(session, name))

    def accepts(self, name: str, password: str) -> bool:
        with self._session() as session:
            password_hash = session.scalar(select(Account.password_hash).filter_by(name=canonical(name)))
        with self._hashing:
            if password_hash is None:
                self._hasher.hash(password)  # An unknown name takes as long as a wrong password.
                return False
            try:
                return self._hasher.verify(password_hash, password)
            except VerificationError:
                return False

    def sign_in(self, name: str) -> str:
        """A token for the browser. The database keeps only its digest."""
        token = secrets.token_urlsafe(32)
        with self._session.begin() as session:
            session.execute(delete(SignIn).where(SignIn.expires_at < now()))
            session.add(SignIn(token_hash=_digest(token), account=canonical(name), expires_at=now() + SIGNED_IN_FOR))
        return token

    def signed_in(self, token: str) -> User | None:
        query = select(Account).join(SignIn).where(SignIn.token_hash == _digest(token), SignIn.expires_at > now())
        with self._session() as session:
            return _as_user(account) if (account := session.scalar(query)) else None

    def sign_out(self, token: str) -> None:
        with self._session.begin() as session:
            session.execute(delete(SignIn).filter_by(token_hash=_digest(token)))

    def _hash(self, password: str) -> str:
        if len(password) < SHORTEST_PASSWORD:
            raise InputError(f"A password needs at least {SHORTEST_PASSWORD} characters.")
        with self._hashing:
            return self._hasher.hash(password)


def canonical(name: str) -> str:
    return name.strip().lower()


def spec_names(names: Iterable[str]) -> tuple[str, ...]:
    """Spelled as a spec keeps its own."""
    return tuple(sorted({unicodedata.normalize("NFC", name.strip()) for name in names} - {""}))


def _as_user(account: Account) -> User:
    return User(account.name, account.role, tuple(account.specs))


def _existing(session: Session, name: str) -> Account:
    account = session.get(Account, canonical(name))
    if account is None:
        raise InputError(f'There is no account "{name}". `riskscope user list` shows the accounts.')
    return account


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
