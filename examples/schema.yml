intents:
  cancel_contract: The caller wants to end the contract
  change_address: The caller is moving house
  query_bill: The caller has a question about a bill or a charge
  report_outage:
    description: The internet connection does not work
    examples: [My broadband is down, The wifi keeps dropping]
slots:
  device: {values: [router, modem]}
