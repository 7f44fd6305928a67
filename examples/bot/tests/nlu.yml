version: "3.1"
nlu:
  - intent: greet
    examples: |
      - good afternoon
  - intent: goodbye
    examples: |
      - bye for now
  - intent: refill
    examples: |
      - I could do with some more [ramipril](drug)
      - is it too early to renew my [citalopram](drug)?
  - intent: track_order
    examples: |
      - did you post [RX-55102](order_id)?
      - the courier never came
  - intent: opening_hours
    examples: |
      - will you be open on Saturday morning?
  - intent: nlu_fallback
    examples: |
      - who won the football last night?
