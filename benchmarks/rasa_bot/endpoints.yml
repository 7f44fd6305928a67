nlu:
  url: ${TURNSENSE_URL}
  token: ${TURNSENSE_TOKEN}
event_broker:
  type: bot_turns.BotTurns
  url: ${TURNSENSE_URL}
  token: ${TURNSENSE_TOKEN}
