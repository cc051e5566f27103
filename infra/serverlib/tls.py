"""A throwaway certificate authority, and one certificate for loopback."""

from dataclasses import dataclass
from pathlib import Path

from .processes import Command


@dataclass(frozen=True)
class Certificates:
    folder: Path

    @property
    def ca(self) -> Path:
        return self.folder / "ca.pem"

    @property
    def certificate(self) -> Path:
        return self.folder / "server.pem"

    @property
    def key(self) -> Path:
        return self.folder / "server.key"

    def create(self) -> None:
        self.folder.mkdir(mode=0o700)
        # An empty configuration keeps the machine's default extensions out.
        (self.folder / "openssl.cnf").write_text("[req]\ndistinguished_name = name\n[name]\n")
        self._openssl(
            "req -x509 -config openssl.cnf -newkey rsa:2048 -nodes -days 30"
            " -keyout ca.key -out ca.pem -subj /CN=mnemolog-throwaway-ca"
            " -addext basicConstraints=critical,CA:TRUE -addext keyUsage=critical,keyCertSign"
            " -addext subjectKeyIdentifier=hash"
        )
        self._openssl(
            "req -new -config openssl.cnf -newkey rsa:2048 -nodes"
            " -keyout server.key -out server.csr -subj /CN=localhost"
        )
        (self.folder / "server.ext").write_text(
            "subjectAltName = IP:127.0.0.1, DNS:localhost\n"
            "extendedKeyUsage = serverAuth\n"
            "authorityKeyIdentifier = keyid\n"
        )
        self._openssl(
            "x509 -req -in server.csr -CA ca.pem -CAkey ca.key -set_serial 1 -days 30"
            " -extfile server.ext -out server.pem"
        )
        # Whoever trusts this authority then trusts the one certificate and no other.
        (self.folder / "ca.key").unlink()

    def _openssl(self, arguments: str) -> None:
        command = Command(["openssl", *arguments.split()])
        command.run(cwd=self.folder, log=self.folder / "openssl.log")
