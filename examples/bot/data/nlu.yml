version: "3.1"
nlu:
  - intent: greet
    examples: |
      - hello
      - hi there
      - good morning
      - hey, is anyone there?
      - good evening
      - hiya
  - intent: goodbye
    examples: |
      - bye
      - goodbye
      - that's all, thanks
      - see you later
      - thanks, have a good day
      - nothing else, cheers
  - intent: refill
    examples: |
      - I need a refill of [metformin](drug)
      - can I get more [atorvastatin](drug)?
      - I'm nearly out of [levothyroxine](drug)
      - please renew my [sertraline](drug) prescription
      - another box of [Advil]{"entity": "drug", "value": "ibuprofen"} please
      - my [amlodipine](drug) runs out on Friday
      - refill my prescription
      - could you reorder my [omeprazole](drug)
      - I've run out of my tablets
      - time to top up the [lisinopril](drug)
  - intent: track_order
    examples: |
      - where is my order?
      - has [RX-20481](order_id) been sent yet?
      - track order [RX-77310](order_id)
      - my delivery hasn't arrived
      - when will [RX-10956](order_id) get here
      - what's the status of order [RX-48822](order_id)?
      - I'm still waiting for my parcel
      - any news on [RX-63007](order_id)
  - intent: opening_hours
    examples: |
      - when do you open?
      - what time do you close today
      - are you open on Sunday?
      - what are your hours
      - is the pharmacy open now
      - how late can I come in?
  - synonym: ibuprofen
    examples: |
      - Advil
      - Nurofen
  - lookup: drug
    examples: |
      - ibuprofen
      - naproxen
      - ramipril
      - warfarin
  - regex: order_id
    examples: |
      - RX-\d{5}
