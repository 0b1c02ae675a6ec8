"""nginx as a TLS proxy on loopback, with a certificate that it signs itself."""

import socket
import subprocess
from contextlib import contextmanager

from support.components.daemons import Daemons, free_ports

# The least that works. It sends no X-Forwarded-Proto, and rewrites Host.
_CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
  access_log off;
  client_body_temp_path .; proxy_temp_path .;
  fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server {
    listen 127.0.0.1:%d ssl;
    ssl_certificate cert.pem;
    ssl_certificate_key key.pem;
    location / { proxy_pass http://%s; }
  }
}
"""
_SIGN = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=graphsvc -keyout key.pem -out cert.pem"


@contextmanager
def tls_proxy(upstream):
    """Gives its address."""
    (port,) = free_ports(1)

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with Daemons() as daemons:
        folder = daemons.folder
        subprocess.run(_SIGN.split(), cwd=folder, check=True, capture_output=True)
        (folder / "nginx.conf").write_text(_CONFIG % (port, upstream))
        daemons.start("nginx", ["nginx", "-p", str(folder), "-c", "nginx.conf", "-e", "stderr"])
        daemons.wait_for(listens, "nginx")
        yield f"https://127.0.0.1:{port}"
