version: "3.1"
intents: [send_money, opening_hours, nlu_fallback]
entities: [payee, amount]
slots:
  payee: {type: text, influence_conversation: false, mappings: [{type: from_entity, entity: payee}]}
  amount: {type: text, influence_conversation: false, mappings: [{type: from_entity, entity: amount}]}
responses:
  utter_payment:
    - text: How much?
      condition: [{type: slot, name: amount, value: null}]
    - text: Sending {amount} to {payee}.
  utter_hours:
    - text: From nine to five.
  utter_sorry:
    - text: Sorry, I cannot help with that.
