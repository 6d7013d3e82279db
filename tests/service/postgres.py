"""A PostgreSQL server of the tests' own, on loopback."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psycopg

PASSWORD = "s3cr3t-of-the-tests"


PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ.get('PATH')}{os.pathsep}/usr/sbin")


def find_programs():
    """The folder of initdb. Debian keeps it off the path."""
    found = [shutil.which("initdb"), *Path("/usr/lib/postgresql").glob("*/bin/initdb")]
    return next((Path(file).resolve().parent for file in found if file), None)


class Server:
    def __init__(self, programs):
        self._programs, self._numbers = programs, itertools.count()
        # PostgreSQL will not run as root, and another user cannot enter pytest's folders.
        self._user = "nobody" if os.geteuid() == 0 else None
        self._folder = Path(tempfile.mkdtemp(prefix="biochord-postgres-"))
        if self._user:
            shutil.chown(self._folder, self._user)
        (self._folder / "password").write_text(PASSWORD)
        (self._folder / "password").chmod(0o644)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self._run("initdb", "-D", "data", "-U", "tester", "-A", "md5", "--pwfile=password", "-N")
        self.start()

    def start(self):
        # A store has to ask for durable commits itself.
        options = (
            f"-p {self.port} -h 127.0.0.1 -k '' -c fsync=off -c synchronous_commit=off "
            "-c wal_writer_delay=10s -c shared_buffers=16MB"
        )
        self._run("pg_ctl", "start", "-D", "data", "-w", "-l", "log", "-o", options)

    def crash(self):
        self._run("pg_ctl", "stop", "-D", "data", "-m", "immediate")

    def remove(self):
        self.crash()
        shutil.rmtree(self._folder)

    def new_place(self):
        """The URL of an empty schema."""
        url = f"postgresql://tester:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        schema = f"store{next(self._numbers)}"
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {schema}")
        return f"{url}?options=-csearch_path%3D{schema}"

    @contextmanager
    def pgbouncer(self):
        """The port of a PgBouncer in transaction mode, which takes turns on its connections."""
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        settings = f"""[databases]
            postgres = host=127.0.0.1 port={self.port}
            [pgbouncer]
            listen_addr = 127.0.0.1
            listen_port = {port}
            unix_socket_dir =
            auth_file = users
            pool_mode = transaction
            server_round_robin = 1
        """
        for name, text in {"pgbouncer.ini": settings, "users": f'"tester" "{PASSWORD}"\n'}.items():
            (self._folder / name).write_text(text)
            (self._folder / name).chmod(0o644)
        command = [PGBOUNCER, "-q", "pgbouncer.ini"]
        with subprocess.Popen(command, cwd=self._folder, user=self._user) as process:
            try:
                while process.poll() is None:
                    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                        break
                    time.sleep(0.02)
                yield port
            finally:
                process.kill()

    def _run(self, program, *arguments):
        command = [self._programs / program, *arguments]
        subprocess.run(
            command, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL
        )


class Link:
    """A host's link to a port. Once it is `cut`, nothing passes, and neither end is told."""

    def __init__(self, port):
        self.cut, self._target, self._open = False, port, ExitStack()
        self._listener = self._kept(socket.create_server(("127.0.0.1", 0)))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._open.close()

    def _kept(self, end):
        self._open.enter_context(end)
        self._open.enter_context(suppress(OSError))
        self._open.callback(end.shutdown, socket.SHUT_RDWR)
        return end

    def _accept(self):
        with suppress(OSError):
            while near := self._kept(self._listener.accept()[0]):
                far = self._kept(socket.create_connection(("127.0.0.1", self._target)))
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while (data := source.recv(65_536)) and not self.cut:
                sink.sendall(data)
