"""redis-server on loopback."""

import subprocess
from urllib.parse import quote

from redis import Redis
from support.servers import find_free_port, is_listening, require_program, wait_until

PASSWORD = "r#d@s/w:%d&+"


class RedisServer:
    """A context manager. It requires a password and persists nothing."""

    def __init__(self, directory):
        self.directory, self.port = directory, find_free_port()
        self.url = f"redis://:{quote(PASSWORD, safe='')}@127.0.0.1:{self.port}/0"

    def __enter__(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--requirepass", PASSWORD, "--save", ""]
        program = require_program("redis-server")
        self._process = subprocess.Popen([program, *options], cwd=self.directory, stdout=subprocess.DEVNULL)
        wait_until(lambda: is_listening(self.port))
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def create_client(self):
        return Redis.from_url(self.url, decode_responses=True)
