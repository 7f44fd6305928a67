version: "3.1"
rules:
  - rule: greet
    steps: [intent: greet, action: utter_greet]
  - rule: goodbye
    steps: [intent: goodbye, action: utter_goodbye]
  - rule: refill
    steps: [intent: refill, action: utter_refill]
  - rule: track an order
    steps: [intent: track_order, action: utter_tracking]
  - rule: hours
    steps: [intent: opening_hours, action: utter_hours]
  - rule: out of scope
    steps: [intent: nlu_fallback, action: utter_sorry]
