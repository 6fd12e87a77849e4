import socket

import urllib3

from lookupsite.server.starting_page import starting_page


def test_a_slow_start_shows_a_page_and_then_hands_the_socket_on():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
        with starting_page(listener, after=0):
            answer = urllib3.request("GET", f"http://127.0.0.1:{address[1]}/", retries=False)
        assert (answer.status, answer.headers["Retry-After"]) == (503, "2")
        assert b"Lookupsite is starting" in answer.data
        with socket.create_connection(address) as client, listener.accept()[0] as served:
            client.sendall(b"x")
            assert served.recv(1) == b"x"
