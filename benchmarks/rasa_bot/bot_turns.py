"""A Rasa event broker that sends the bot's turns to turnsense, as context for the user's next one."""

from urllib.parse import quote

import requests
from rasa.core.brokers.broker import EventBroker

SPEAKER = "agent"  # the bot's name in the model's training data


class BotTurns(EventBroker):
    def __init__(self, endpoint):
        self.url, self.headers = endpoint.url.rstrip("/"), {"Authorization": f"Bearer {endpoint.token}"}

    @classmethod
    async def from_endpoint_config(cls, broker_config, event_loop=None):
        return cls(broker_config)

    def publish(self, event):
        if event["event"] == "bot" and event.get("text"):
            url = f"{self.url}/conversations/{quote(event['sender_id'], safe='')}/turns"
            turn = {"speaker": SPEAKER, "text": event["text"]}
            requests.post(url, json=turn, headers=self.headers, timeout=5).raise_for_status()
