"""Postfix for submission. It delivers to Cyrus and has no way to reach anything else."""

from dataclasses import asdict
from pathlib import Path

from mailstack.sandbox import Sandbox
from mailstack.servers import Ports

QUEUES = "active bounce corrupt defer deferred flush hold incoming pid private public trace"


class Postfix:
    """Runs without privileges: uid_wrapper lets it believe that it is root."""

    def __init__(self, sandbox: Sandbox, programs: Path, ports: Ports, size: int) -> None:
        folder = sandbox.root / "postfix"
        for name in QUEUES.split():
            (folder / "queue" / name).mkdir(parents=True)
        (folder / "data").mkdir()
        self._recipients = folder / "recipients"
        self._recipients.touch()
        environment = {
            "MAIL_CONFIG": str(folder),
            "LD_LIBRARY_PATH": str(programs / "postfix"),
            "LD_PRELOAD": "libuid_wrapper.so:libnss_wrapper.so",
            "UID_WRAPPER": "1",
            "UID_WRAPPER_ROOT": "1",
            "NSS_WRAPPER_PASSWD": str(sandbox.configure("postfix/passwd")),
            "NSS_WRAPPER_GROUP": str(sandbox.configure("postfix/group")),
        }
        sandbox.configure(
            "postfix/main.cf", programs=programs, size=size, kept=" ".join(environment)
        )
        sandbox.configure("postfix/master.cf", **asdict(ports))
        sandbox.configure("postfix/sasl/smtpd.conf")
        settings = [f"{name}={value}" for name, value in environment.items()]
        sandbox.serve(["env", *settings, programs / "postfix/sbin/master", "-d"])

    def add_recipient(self, address: str) -> None:
        """Accept mail for an address, from the next connection on."""
        with self._recipients.open("a") as recipients:
            recipients.write(f"{address} known\n")
