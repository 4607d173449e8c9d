"""mosquitto on loopback."""

import getpass
import subprocess

import paho.mqtt.client as paho
from support.servers import find_free_port, is_listening, require_program, wait_until

USERNAME, PASSWORD = "station", "p#s@s/w:%d&+"


class MqttBroker:
    """A context manager. It requires credentials, and loses retained messages on restart."""

    def __init__(self, directory, *lines):
        self.port = find_free_port()
        self.settings = {"url": f"mqtt://127.0.0.1:{self.port}", "username": USERNAME, "password": PASSWORD}
        passwords, self._config = directory / "passwords", directory / "mosquitto.conf"
        subprocess.run([require_program("mosquitto_passwd"), "-b", "-c", passwords, USERNAME, PASSWORD], check=True)
        base_lines = [f"user {getpass.getuser()}", f"password_file {passwords}", f"listener {self.port} 127.0.0.1"]
        self._config.write_text("\n".join([*base_lines, *lines, ""]))

    def __enter__(self):
        self._process = subprocess.Popen([require_program("mosquitto"), "-c", self._config], stderr=subprocess.DEVNULL)
        wait_until(lambda: is_listening(self.port))
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def read_retained_messages(self):
        """Return the retained payloads by topic, as a new subscriber receives them. Only a JPEG stays bytes."""
        messages, client = {}, paho.Client(paho.CallbackAPIVersion.VERSION2)
        client.on_message = lambda _client, _data, message: messages.update({message.topic: message.payload})
        client.username_pw_set(USERNAME, PASSWORD)
        client.connect("127.0.0.1", self.port)
        client.subscribe("#")
        client.publish("end", "follows the retained messages")
        while not messages.pop("end", None):
            assert client.loop() == paho.MQTT_ERR_SUCCESS
        client.disconnect()
        return {topic: data if data.startswith(b"\xff\xd8") else data.decode() for topic, data in messages.items()}
