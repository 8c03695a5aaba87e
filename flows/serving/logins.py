"""The servers' generated passwords, in a file that only its owner can read."""

import json
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from expectations.errors import InputError
from flows.files import replace_text
from flows.workspace.layout import Workspace


class Login(NamedTuple):
    user: str
    password: str

    def __str__(self) -> str:
        return f"{self.user}:{self.password}"


@dataclass(frozen=True)
class Logins:
    path: Path

    @classmethod
    def of(cls, workspace: Workspace) -> Self:
        return cls(workspace.root / "passwords.json")

    def get(self, server: str) -> Login | None:
        return self._read().get(server)

    def generate(self, server: str) -> Login:
        return self.keep(server, "admin", secrets.token_hex(16))

    def keep(self, server: str, user: str, password: str) -> Login:
        self._write(self._read() | {server: Login(user, password)})
        return Login(user, password)

    def forget(self, server: str) -> None:
        self._write({name: login for name, login in self._read().items() if name != server})

    def _write(self, logins: dict[str, Login]) -> None:
        text = json.dumps({name: login._asdict() for name, login in logins.items()}, indent=2)
        replace_text(self.path, text, private=True)

    def _read(self) -> dict[str, Login]:
        try:
            return {server: Login(**login) for server, login in json.loads(self.path.read_bytes()).items()}
        except FileNotFoundError:
            return {}
        except ValueError, TypeError, AttributeError:
            raise InputError(f"{self.path} is damaged. Delete it to get new passwords.") from None
