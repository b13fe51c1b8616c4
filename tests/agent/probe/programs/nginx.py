"""Runs nginx on loopback in the folder given, fetches from it across a reload, and stops it."""
import gzip, hashlib, os, signal, socket, subprocess, sys

folder = sys.argv[1]
listener = socket.create_server(("127.0.0.1", 0))
address = listener.getsockname()
temporary = "".join(f"{kind}_temp_path tmp;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
with open(f"{folder}/nginx.conf", "w") as file:
    file.write(f"""daemon off; worker_processes 2; pid pid; error_log log;
        events {{ worker_connections 512; }}
        http {{ access_log off; {temporary} gzip on; gzip_types *; gzip_http_version 1.0;
            server {{ listen 127.0.0.1:{address[1]}; return 200 "$uri {'text ' * 500}"; }} }}""")
# nginx takes over the sockets that this variable names, so no other program can get the port first.
server = subprocess.Popen(["nginx", "-p", folder, "-e", "log", "-c", "nginx.conf"], pass_fds=[listener.fileno()],
                          env={**os.environ, "NGINX": f"{listener.fileno()};"})
digest = hashlib.sha256()
try:
    for number in range(100):
        with socket.create_connection(address, timeout=60) as link:
            link.sendall(b"GET /%d HTTP/1.0\r\nAccept-Encoding: gzip\r\n\r\n" % number)
            head, _, body = link.makefile("rb").read().partition(b"\r\n\r\n")
        digest.update(head.split(b"\r\n")[0] + gzip.decompress(body))
        if number == 50:
            server.send_signal(signal.SIGHUP)
finally:
    server.terminate()
print(digest.hexdigest(), server.wait())
with open(f"{folder}/log") as log:
    # nginx itself kills a worker that is slow to stop.
    print([line for line in log if "exited on signal" in line and "signal 9" not in line])
sys.exit(3)
