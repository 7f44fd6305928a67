version: "3.1"
nlu:
- intent: travel
  examples: |
    - to [Oslo](city), please
    - fly to [NYC](city:New York)
    - [two]{"entity": "seats", "value": 2, "role": "adults", "group": "1"} for the café
    - via [Paris][{"entity": "city"}, {"entity": "stop", "role": "via"}]
- intent: faq/hours
  metadata:
    owner: desk
  examples:
  - text: |
      when do you open? [laughs] (pause)
    metadata:
      weight: 2
- intent: yes
  examples: |
    - "sure"
- synonym: New York
  examples: |
    - the big apple
- regex: order_id
  examples: |
    - ZX-\d{4}
- lookup: city
  examples: |
    - Lyon
responses:
  utter_faq/hours:
  - text: From nine to five.
