"""The server's parent. It stops the server when its last user is gone, even by SIGKILL.

Arguments: the server's folder, a descriptor that holds its control lock, and the Java command.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

from graphsvc.graph.local.brief import keep_archive
from graphsvc.graph.local.state import State


def keep(state: State, control: int, command: list[str]) -> None:
    server = subprocess.Popen(command)
    signal.signal(signal.SIGTERM, lambda *_: server.terminate())
    try:
        state.pid_file.write_text(f"{server.pid}\n")
        # Others know the server by its arguments, which show a moment after it is spawned.
        while server.poll() is None and not state.process():
            time.sleep(0.01)
        os.close(control)
        threading.Thread(target=_watch, args=(state, server), daemon=True).start()
        status = server.wait()
        keep_archive(command, status, has_started=state.log.exists() and state.has_started())
    finally:
        server.terminate()


def _watch(state: State, server: subprocess.Popen[bytes]) -> None:
    try:
        while True:
            time.sleep(0.5)
            state.stop_if_unwanted()
    except FileNotFoundError:  # The folder was deleted, so no command can stop the server now.
        server.terminate()


if __name__ == "__main__":
    keep(State(Path(sys.argv[1])), int(sys.argv[2]), sys.argv[3:])
