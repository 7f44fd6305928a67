version: "3.1"
intents: [greet, goodbye, refill, track_order, opening_hours, nlu_fallback]
entities: [drug, order_id]
responses:
  utter_greet:
    - text: Hello, this is the pharmacy. How can I help?
  utter_goodbye:
    - text: Goodbye.
  utter_refill:
    - text: I have asked the pharmacist for your refill.
  utter_tracking:
    - text: I have sent you a link to follow it.
  utter_hours:
    - text: We are open from eight to seven, Monday to Saturday.
  utter_sorry:
    - text: Sorry, I cannot help with that.
