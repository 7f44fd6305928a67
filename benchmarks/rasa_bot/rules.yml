version: "3.1"
rules:
  - rule: pay
    steps: [intent: send_money, action: utter_payment]
  - rule: hours
    steps: [intent: opening_hours, action: utter_hours]
  - rule: out of scope
    steps: [intent: nlu_fallback, action: utter_sorry]
