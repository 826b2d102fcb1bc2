"""A throw-away certificate authority, and a certificate from it for the loopback address."""

import ipaddress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from nodesmith.sandbox.real.processes import LOOPBACK


@dataclass(frozen=True)
class Certificates:
    ca: Path
    server: Path
    key: Path


def make_certificates(folder: Path) -> Certificates:
    ca_key, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
    now = datetime.now(UTC)

    def draft(name: str, own: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
        # Python 3.13 refuses a chain without key identifiers.
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(ca_key.public_key())
        return (
            x509.CertificateBuilder()
            .subject_name(x509.Name.from_rfc4514_string(f"CN={name}"))
            .issuer_name(x509.Name.from_rfc4514_string("CN=sandbox-ca"))
            .public_key(own.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - timedelta(hours=1))
            .not_valid_after(now + timedelta(days=30))
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(own.public_key()), False)
            .add_extension(issuer, False)
        )

    signs_certificates = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
    ca = draft("sandbox-ca", ca_key).add_extension(x509.BasicConstraints(True, 0), True)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(LOOPBACK))])
    files = Certificates(folder / "ca.crt", folder / "server.crt", folder / "server.key")
    for path, builder in (
        (files.ca, ca.add_extension(signs_certificates, True)),
        (files.server, draft("sandbox", key).add_extension(address, False)),
    ):
        path.write_bytes(
            builder.sign(ca_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
        )
    private = serialization.PrivateFormat.TraditionalOpenSSL
    files.key.write_bytes(
        key.private_bytes(serialization.Encoding.PEM, private, serialization.NoEncryption())
    )
    return files
