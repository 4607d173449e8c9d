from support.servers import find_free_port
from support.webhook import Webhook

from weathercam.monitor.service.maintenance import send_heartbeat


def test_heartbeat_is_a_get_that_follows_redirects(caplog):
    with Webhook((302, {"Location": "/moved"})) as receiver:
        send_heartbeat(receiver.url)
    assert [(request.method, request.path) for request in receiver.requests] == [("GET", "/hook"), ("GET", "/moved")]
    assert not caplog.records


def test_heartbeat_failure_is_logged_without_the_url(caplog):
    send_heartbeat(f"http://127.0.0.1:{find_free_port()}/s3cr3t")
    assert caplog.messages == ["the heartbeat was not received: connection failed: Connection refused"]
